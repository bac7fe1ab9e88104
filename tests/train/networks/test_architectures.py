import json

import pytest

from auramask_rt import Protector
from auramask_rt.runtime.errors import is_installed
from auramask_rt.train.networks.architectures import BODIES
from auramask_rt.train.networks.face import build_face_network
from auramask_rt.train.networks.frame import build_frame_network
from auramask_rt.train.recipe import Architecture, Bounds
from auramask_rt.train.storage.keras_file import load_network
from tests.helpers import ROOT, TINY_ARCH, aurart, difference


@pytest.mark.parametrize("kind", ["face", "frame"])
@pytest.mark.parametrize("arch", BODIES)
def test_each_is_trained_exported_built_and_applied(tiny_recipe, astronaut, tmp_path, arch, kind):
    recipe = json.loads(tiny_recipe.read_text()) | {"looks": ["lark"], "steps": 3, "learning_rate": 0.05}
    recipe |= {"targets": recipe["targets"][:1]} | ({"window": 64, "eye_distance": 20} if kind == "frame" else {})
    (tmp_path / "r.json").write_text(json.dumps(recipe))
    assert (
        aurart("train", tmp_path / "r.json", "--arch", arch, "--kind", kind, "-o", tmp_path / "d.keras").exit_code == 0
    )
    exported = aurart("export", tmp_path / "d.keras")
    assert exported.exit_code == 0, exported.output
    assert (tmp_path / "d.engine").exists() == is_installed("tensorrt_rtx")
    protector = Protector(tmp_path / "d.onnx", backend="onnxruntime")
    assert difference(protector.protect(astronaut).image, protector.look(astronaut)).max() > 0


def test_no_two_are_the_same_network():
    assert len({build_frame_network(Architecture(name=name, **TINY_ARCH)).count_params() for name in BODIES}) == 5


def test_the_vnets_variables_keep_the_order_that_checkpoints_hold():
    stored, built = load_network(ROOT / "train" / "face-base.keras"), build_face_network(Architecture(), Bounds())
    assert [(each.name, each.shape) for each in built.variables] == [
        (each.name, each.shape) for each in stored.variables
    ]
