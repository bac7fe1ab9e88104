import json

import pytest

from auramask_rt import LOOKS, AurartError
from auramask_rt.train.recipe import load_defense_recipe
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
