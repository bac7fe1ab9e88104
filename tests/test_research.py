from auramask_rt import Protector, research
from tests.helpers import SAMPLES


def test_every_documented_name_exists():
    assert [getattr(research, name).__name__ for name in research.__all__] == research.__all__


def test_a_defense_is_trained_and_exported_from_python(tiny_recipe, astronaut, tmp_path):
    recipe = research.load_defense_recipe(tiny_recipe, steps=1, data=[SAMPLES])
    assert research.train_defense(recipe, tmp_path / "d.keras").steps == 1
    research.export_defense(tmp_path / "d.keras", tmp_path / "d.onnx")
    assert Protector(tmp_path / "d.onnx").protect(astronaut).faces
