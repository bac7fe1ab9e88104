"""What every backend promises for any graph. TensorRT runs on stand-ins here, and for real in test_gpu.py."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

from auramask_rt import AurartError
from auramask_rt.runtime.backends import installed_backends, open_backend
from auramask_rt.runtime.backends.base import TensorSpec
from auramask_rt.runtime.models.graph_builder import GraphBuilder
from tests.runtime.backends import graphs
from tests.runtime.backends.graphs import FLOAT, assert_same, batched_case, fixed_case, write_batched, write_fixed
from tests.runtime.backends.tensorrt.fake_gpu import FakeGpu


@pytest.fixture(params=["onnxruntime", "openvino", "cuda.bindings", "pycuda"])
def name(request, monkeypatch):
    if request.param in ("cuda.bindings", "pycuda"):
        FakeGpu(monkeypatch, request.param)
        return "tensorrt"
    if request.param not in installed_backends():
        pytest.skip(f"{request.param} is not installed")
    return request.param


def test_a_graph_tells_its_tensors_and_properties(name, tmp_path):
    with open_backend(write_batched(tmp_path), name) as backend:
        assert (backend.name, backend.notes, backend.properties) == (name, [], graphs.PROPERTIES)
        assert set(map(type, backend.properties.values())) == {str}
        assert list(backend.inputs) == ["image", "direction", "scale"]
        assert backend.inputs["scale"] == TensorSpec(np.dtype("float32"), (8,))
        assert str(backend.outputs["z_gradient"]) == "float32 [N, 3, 4, 4]"


def test_batches_of_any_length_from_many_threads_get_their_own_outputs(name, tmp_path):
    cases = [batched_case(count, seed) for seed, count in enumerate([1, 1, 1, 0, 3, 3, 3, 16, 17, 40, 2, 1] * 2)]
    with open_backend(write_batched(tmp_path), name) as backend, ThreadPoolExecutor(4) as pool:
        results = list(pool.map(backend.run, [inputs for inputs, _ in cases]))
    for outputs, (_, expected) in zip(results, cases, strict=True):
        assert_same(outputs, expected)


def test_a_graph_of_fixed_shapes_and_mixed_types_runs(name, tmp_path):
    with open_backend(write_fixed(tmp_path), name) as backend:
        results = [backend.run(fixed_case(seed)[0]) for seed in range(4)]
        assert backend.properties == {}
    for seed, outputs in enumerate(results):
        assert_same(outputs, fixed_case(seed)[1])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"other": np.zeros(1)}, "takes the inputs"),
        ({"scale": np.zeros(8)}, r"'scale' as float32 \[8\], not float64 \[8\]"),
        ({"direction": np.zeros((3, 8), np.float32)}, r"N = 2, not float32 \[3, 8\]"),
        ({"image": np.zeros((2, 4, 4, 3), np.float32)}, "'image'"),
        ({"image": np.zeros((), np.float32)}, "'image'"),
    ],
)
def test_wrong_inputs_are_refused(name, tmp_path, change, reason):
    with open_backend(write_batched(tmp_path), name) as backend, pytest.raises(ValueError, match=reason):
        backend.run(batched_case(2)[0] | change)


@pytest.mark.parametrize(
    ("shape", "metadata", "reason"),
    [
        (["N", "M"], {}, "only the first axis of 'x'"),
        (["N", 2], {}, "no batch axis"),
        ([1, 2], {"engine": {"max_batch": 0}}, "damaged"),
        ([1, 2], {"precision": "fp8"}, "damaged"),
        ([1, 2], [], "damaged"),
    ],
)
def test_a_graph_that_no_backend_can_run_is_refused_by_name(name, tmp_path, shape, metadata, reason):
    node = GraphBuilder()
    model = graphs.finished(node, {"x": (FLOAT, shape)}, {"y": (node("ReduceSum", "x"), FLOAT, [1, 1])})
    onnx.helper.set_model_props(model, {"aurart": json.dumps(metadata)})
    onnx.save(model, tmp_path / "odd.onnx")
    with pytest.raises(AurartError, match=rf"odd\.onnx: .*{reason}"):
        open_backend(tmp_path / "odd.onnx", name)


def test_auto_goes_on_when_the_check_refuses_a_backend_and_a_named_one_does_not(monkeypatch, tmp_path):
    def check(backend):
        if backend.name == "tensorrt":
            raise AurartError("wrong")

    gpu, path = FakeGpu(monkeypatch), write_fixed(tmp_path)
    backend = open_backend(path, check=check)
    assert (backend.name, backend.notes, gpu.memory) == ("onnxruntime", ["tensorrt was passed over: wrong"], {})
    with pytest.raises(AurartError, match=r"can't run fixed\.onnx on tensorrt: wrong"):
        open_backend(path, "tensorrt", check=check)


def test_a_missing_file_is_refused_by_name(tmp_path):
    with pytest.raises(AurartError, match=r"gone\.onnx: no such file"):
        open_backend(tmp_path / "gone.onnx")
