import json
from functools import cache

import numpy as np
import onnx
import pytest

from auramask_rt import AurartError
from auramask_rt.runtime.backends import open_backend
from auramask_rt.runtime.backends.agreement import FP16_TOLERANCE, probe_crops, relative_error
from auramask_rt.runtime.backends.cuda import Device
from auramask_rt.runtime.protector import BUNDLED_DEFENSES
from tests.helpers import write_recogniser
from tests.runtime.backends.fake_gpu import FakeGpu

DEFENSE = BUNDLED_DEFENSES["face-et"]


@cache
def has_gpu():
    try:
        Device().close()
    except AurartError:
        return False
    return True


@pytest.fixture
def gpu(monkeypatch):
    return FakeGpu(monkeypatch)


@pytest.mark.skipif(not has_gpu(), reason="needs an NVIDIA GPU")
def test_a_real_gpu_agrees_with_the_cpu(protector):
    backend, _ = open_backend(DEFENSE, "tensorrt")
    crops = np.tile(probe_crops(), (7, 1, 1, 1))
    assert relative_error(backend(crops), protector.backend(crops)) < FP16_TOLERANCE


@pytest.mark.skipif(has_gpu(), reason="needs a machine with no GPU")
def test_with_no_gpu_only_auto_falls_back():
    assert open_backend(DEFENSE)[0].name == "onnxruntime"
    with pytest.raises(AurartError, match=r"can't run face-et\.onnx on TensorRT"):
        open_backend(DEFENSE, "tensorrt")


def test_auto_takes_the_gpu_and_splits_a_large_batch(gpu, protector):
    backend, note = open_backend(DEFENSE)
    crops = np.tile(probe_crops(), (7, 1, 1, 1))
    changes = backend(crops)
    backend(crops[::-1])
    assert (backend.name, note, backend.description) == ("tensorrt", None, protector.backend.description)
    assert changes == pytest.approx(protector.backend(crops), abs=1e-5)
    backend.close()
    assert not gpu.memory
    with pytest.raises(AurartError, match="closed"):
        backend(crops)


def test_an_engine_is_built_once(gpu):
    open_backend(DEFENSE)
    open_backend(DEFENSE)
    assert gpu.builds == 1


@pytest.mark.parametrize(
    ("fault", "value", "reason"),
    [("gain", 0.5, "differs"), ("gain", np.nan, "not numbers"), ("allocations_left", 3, "MemoryAllocation")],
)
def test_a_gpu_that_goes_wrong_is_not_used(gpu, fault, value, reason):
    setattr(gpu, fault, value)
    backend, note = open_backend(DEFENSE)
    assert backend.name == "onnxruntime"
    assert reason in note
    assert not gpu.memory


@pytest.mark.parametrize(("plan", "reason"), [(b"stale", "export again"), (b"{}", "not an aurart defense")])
def test_a_stale_or_foreign_engine_is_refused_by_name(gpu, tmp_path, plan, reason):
    (tmp_path / "x.engine").write_bytes(plan)
    with pytest.raises(AurartError, match=rf"x\.engine: .*{reason}"):
        open_backend(tmp_path / "x.engine")


def test_files_that_are_no_defense_are_refused_by_name(tmp_path):
    (tmp_path / "cut.onnx").write_bytes(DEFENSE.read_bytes()[:5000])
    with pytest.raises(AurartError, match=r"cut\.onnx: not a usable ONNX"):
        open_backend(tmp_path / "cut.onnx")
    with pytest.raises(AurartError, match=r"other\.onnx: not an aurart defense"):
        open_backend(write_recogniser(tmp_path / "other.onnx"))


def test_a_newer_format_is_refused(tmp_path):
    model = onnx.load(DEFENSE)
    onnx.helper.set_model_props(model, {"aurart": json.dumps({"format_version": 2})})
    onnx.save(model, tmp_path / "new.onnx")
    with pytest.raises(AurartError, match=r"format version 2.*Upgrade"):
        open_backend(tmp_path / "new.onnx")
