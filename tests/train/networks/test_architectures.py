import json

import numpy as np
import pytest

from auramask_rt import Protector
from auramask_rt.runtime.errors import is_installed
from auramask_rt.runtime.faces.recogniser import BUNDLED_RECOGNISER
from auramask_rt.train.networks.architectures import BODIES
from auramask_rt.train.networks.face import build_face_network
from auramask_rt.train.networks.frame import build_frame_network
from auramask_rt.train.recipe import Architecture, DecoderArchitecture
from tests.helpers import TINY_ARCH, aurart, difference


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
    protector = Protector(tmp_path / "d.onnx", backend="onnxruntime", effort="fast", verify=False)
    assert difference(protector.protect(astronaut).image, protector.look(astronaut)).max() > 0


def test_no_two_are_the_same_network():
    assert len({build_frame_network(Architecture(name=name, **TINY_ARCH)).count_params() for name in BODIES}) == 5


@pytest.mark.parametrize("arch", BODIES)
def test_each_serves_as_the_decoder_behind_the_recogniser(arch):
    network = build_face_network(DecoderArchitecture(name=arch, widths=[4] * 4), BUNDLED_RECOGNISER, keyed=True)
    changes = np.asarray(network(np.random.default_rng(0).random((1, 128, 128, 4), np.float32)))
    assert np.abs(changes[0, 40:100, 40:90, :3]).mean(axis=(0, 1)).min() > 0
    assert not any(each.path.startswith("encoder") for each in network.trainable_variables)
