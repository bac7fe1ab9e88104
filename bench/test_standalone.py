"""The standalone file as a client runs it, beside pilgram2's look alone. With a GPU, also its engine and the steps."""

import numpy as np
import pilgram2
import pytest
from PIL import Image

from auramask_rt import Protector
from auramask_rt.export.standalone.check import TEST_KEY
from auramask_rt.export.standalone.export import export_standalone
from auramask_rt.export.standalone.settings import StandaloneSettings
from auramask_rt.runtime.backends import installed_backends, open_backend
from auramask_rt.runtime.faces.recogniser import BUNDLED_RECOGNISER, gradient_path
from auramask_rt.runtime.installation import examine_gpu
from auramask_rt.runtime.models.sessions import onnxruntime
from bench.inputs import resized

GPU = examine_gpu()
GPU_BACKENDS = [each for each in ("tensorrt", "cuda") if each in installed_backends()]
needs_gpu = pytest.mark.skipif(not GPU.works, reason=GPU.detail)


def exported(folder, effort, settings, engine=None):
    with Protector(look="moon", effort=effort, backend="onnxruntime") as protector:
        return export_standalone(protector, settings, folder / "frame.onnx", engine=engine).files


def feeds(size):
    return {"image": resized(*size)[None], "key": TEST_KEY[None]}


def on_every_core(library, path):
    """The package's own backends would give a small file one thread, since they run several pictures at once."""
    if library == "onnxruntime":
        session = onnxruntime.InferenceSession(path)
        return lambda inputs: session.run(["protected"], inputs)[0]
    if library not in installed_backends():
        pytest.skip(f"{library} is not installed")
    from auramask_rt.runtime.backends.openvino import openvino

    model = openvino.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda inputs: model(inputs)["protected"]


@pytest.mark.benchmark(group="a 720p frame under Moon", min_rounds=20)
def test_the_look_alone(benchmark):
    assert benchmark(pilgram2.moon, Image.fromarray(resized(1280, 720))).size == (1280, 720)


@pytest.mark.benchmark(group="a 720p frame under Moon", min_rounds=20, warmup=True, warmup_iterations=2)
@pytest.mark.parametrize("library", ["openvino", "onnxruntime"])
@pytest.mark.parametrize(
    ("effort", "precision", "faces"),
    [("fast", "fp32", 2), ("fast", "int8", 2), ("fast", "int8", 1), ("normal", "fp32", 2)],
)
def test_a_frame_on_the_cpu(benchmark, tmp_path, library, effort, precision, faces):
    path, *_ = exported(tmp_path, effort, StandaloneSettings((1280, 720), faces, precision=precision))
    assert benchmark(on_every_core(library, path), feeds((1280, 720))).any()


@needs_gpu
@pytest.mark.benchmark(group="a 1080p frame, to the GPU and back", warmup=True, warmup_iterations=5)
@pytest.mark.parametrize("name", GPU_BACKENDS)
@pytest.mark.parametrize("effort", ["fast", "normal"])
def test_a_frame_on_the_gpu(benchmark, tmp_path, name, effort):
    # The export runs its engine, and refuses one that disagrees with the runtime.
    settings = StandaloneSettings((1920, 1080), precision="fp16")
    files = exported(tmp_path, effort, settings, "fp16" if name == "tensorrt" else None)
    with open_backend(files[-1 if name == "tensorrt" else 0], name) as backend:
        assert benchmark(backend.run, feeds(settings.size))["protected"].any()


@pytest.mark.parametrize("batch", [1, 16])
@pytest.mark.parametrize("name", ["onnxruntime", *(pytest.param(each, marks=needs_gpu) for each in GPU_BACKENDS)])
def test_the_gradient_of_a_step(benchmark, name, batch):
    benchmark.group, path = f"the recogniser's gradient for {batch} faces", gradient_path(BUNDLED_RECOGNISER)
    with open_backend(path, name) as backend, open_backend(path, "onnxruntime") as reference:
        random = np.random.default_rng(0)
        inputs = {each: random.random(spec.shape_at(batch), np.float32) for each, spec in backend.inputs.items()}
        result = benchmark.pedantic(backend.run, (inputs,), rounds=20, warmup_rounds=3)["gradient"]
        assert np.corrcoef(result.ravel(), reference.run(inputs)["gradient"].ravel())[0, 1] > 0.99
