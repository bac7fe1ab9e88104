import json

import pytest

from auramask_rt import LOOKS, AurartError
from auramask_rt.train.recipe import BoundedRecipe, FaceRecipe, load_defense_recipe
from auramask_rt.train.sweep import plan_sweep
from tests.helpers import ROOT

MINIMAL = {"data": ["faces"], "targets": ["a.onnx", "b.onnx"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_win_over_the_file_however_it_was_saved(tmp_path, encoding):
    arch = {"widths": [8, 8, 8], "convolutions": [1, 1, 1]}
    (tmp_path / "r.json").write_text(json.dumps(MINIMAL | {"steps": 5, "seed": 3, "arch": arch}), encoding)
    recipe = load_defense_recipe(tmp_path / "r.json", steps=9, seed=None, data=(), arch={"name": "vnet"})
    assert (recipe.steps, recipe.seed, recipe.data[0].name, recipe.arch.widths) == (9, 3, "faces", [8, 8, 8])


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ({"step": 5}, "step: Extra"),
        ({"steps": "many"}, "steps: "),
        ({"bounds": {"warp": -1}}, "bounds.warp"),
        ({"looks": ["mon"]}, "'mon'"),
        ({"batch_size": 1}, "batch_size"),
        ({"arch": {"widths": [4, 4, 4]}}, "equally long"),
        ({"kind": "frames"}, "kind: "),
        ({"kind": "frame", "looks": ["any"]}, "one look"),
        ({"kind": "frame", "bounds": {}}, "bounds: Extra"),
        ({"format_version": 2}, "format_version"),
    ],
)
def test_a_fault_is_named(tmp_path, fault, named):
    (tmp_path / "r.json").write_text(json.dumps(MINIMAL | fault))
    with pytest.raises(AurartError, match=rf"r\.json: .*{named}"):
        load_defense_recipe(tmp_path / "r.json")


def test_the_papers_sweep_has_eighty_defenses(tmp_path):
    runs = plan_sweep(ROOT / "train" / "paper-st.json", LOOKS, [["ArcFace"], ["ArcFace", "VGG-Face"]], tmp_path, {})
    assert len(runs) == 80
    assert runs[tmp_path / "sutro-ArcFace+VGG-Face.keras"].looks == ["sutro"]


@pytest.mark.parametrize(
    ("settings", "kind", "keyed", "margin"),
    [
        ({}, FaceRecipe, True, True),
        ({"protection": "fe", "batch_size": 6}, FaceRecipe, False, False),
        ({"bounds": {}}, BoundedRecipe, False, False),
        ({"arch": {"widths": [4] * 5}}, BoundedRecipe, False, False),
    ],
)
def test_defaults_give_way_to_what_a_recipe_says(settings, kind, keyed, margin):
    recipe = load_defense_recipe(**MINIMAL | settings)
    assert (type(recipe), bool(recipe.unlinking), bool(recipe.margin)) == (kind, keyed, margin)


def test_a_target_listed_twice_meets_twice_the_faces():
    shares = load_defense_recipe(data=["faces"], targets=["a", "a", "b"], batch_size=12).shares()
    assert [(each.pictures, each.weight) for each in shares] == [(slice(0, 8), 2 / 3), (slice(8, 12), 1 / 3)]


@pytest.mark.parametrize("path", sorted((ROOT / "train").glob("[fpq]*.json")), ids=lambda path: path.name)
def test_every_shipped_recipe_is_valid(path):
    assert load_defense_recipe(path).steps > 0
