import importlib.util
import shutil

import numpy as np
import onnx
import pytest

from auramask_rt import Protector
from auramask_rt.export import defense
from auramask_rt.export.detector import export_detector
from auramask_rt.runtime.backends.agreement import probe_crops, relative_error
from auramask_rt.runtime.detector import Detector
from auramask_rt.runtime.engine import half_precision
from auramask_rt.train.keras_file import load_defense
from tests.helpers import ROOT, aurart

SHIPPED = ROOT / "train" / "face-et.keras"


@pytest.fixture
def model(trained, tmp_path):
    return shutil.copy(trained, tmp_path / "tiny.keras")


def test_an_exported_defense_describes_itself_and_is_applied(model, photos, monkeypatch):
    monkeypatch.setattr("auramask_rt.cli.export.installed_libraries", list)
    result = aurart("export", model)
    assert "error against Keras 0.00" in result.stdout
    assert "No engine was built: neither TensorRT nor" in result.stdout
    assert Protector(model.with_suffix(".onnx")).backend.description == load_defense(model)[1]
    assert "look nashville" in aurart("apply", photos, "--defense", model.with_suffix(".onnx")).stderr


@pytest.mark.skipif(not importlib.util.find_spec("tensorrt_rtx"), reason="TensorRT-RTX is not installed")
def test_a_real_fp16_engine_is_built(tmp_path):
    assert aurart("export", SHIPPED, "-o", tmp_path / "d.onnx").exit_code == 0
    plan = (tmp_path / "d.engine").read_bytes()
    assert plan.startswith(b"ftrt")
    assert b'"precision": "fp16"' in plan
    kernels = [each for each in half_precision(tmp_path / "d.onnx").graph.initializer if len(each.dims) == 4]
    assert {each.data_type for each in kernels} == {onnx.TensorProto.FLOAT16}


@pytest.mark.parametrize("fault", ["wrong", "broken"])
def test_a_bad_conversion_leaves_no_file(model, monkeypatch, fault):
    real_convert = defense.convert

    def faulty(function, *rest):
        graph = real_convert(lambda crops: function(crops[:, ::-1]), *rest)
        if fault == "broken":
            graph.graph.node[0].op_type = "Unknown"
        return graph

    monkeypatch.setattr(defense, "convert", faulty)
    result = aurart("export", model)
    assert result.exit_code == 1
    assert "tiny.onnx: not written" in result.stderr
    assert list(model.parent.iterdir()) == [model]


def test_other_files_are_refused_by_name(model):
    assert "must end in .onnx" in aurart("export", model, "-o", model).stderr
    assert "not an aurart defense" in aurart("export", ROOT / "train" / "detector.keras").stderr
    model.write_bytes(model.read_bytes()[:9000])
    assert "tiny.keras: not a readable" in aurart("export", model).stderr


def test_the_shipped_keras_files_still_give_the_bundled_networks(protector, astronaut, tmp_path):
    network, description = load_defense(SHIPPED)
    assert description == protector.backend.description
    assert relative_error(protector.backend(probe_crops()), np.asarray(network(probe_crops() / np.float32(255)))) < 1e-3
    export_detector(ROOT / "train" / "detector.keras", tmp_path / "d.onnx")
    expected = protector.detector(astronaut)[0].landmarks
    assert Detector(tmp_path / "d.onnx")(astronaut)[0].landmarks == pytest.approx(expected, abs=0.01)
