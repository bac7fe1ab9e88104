"""The tests that need a real GPU. None needs TensorFlow."""

import numpy as np
import pytest

from auramask_rt import Protector
from auramask_rt.evaluate.quality.measures import output_psnr
from auramask_rt.export.faces import BUNDLED_FACES
from auramask_rt.runtime.backends import installed_backends, open_backend
from auramask_rt.runtime.defenses.network import open_network
from auramask_rt.runtime.errors import is_installed
from auramask_rt.runtime.installation import examine_gpu
from auramask_rt.runtime.models.locations import BUNDLED_DEFENSES
from tests.helpers import aurart, crops_for, difference
from tests.runtime.backends.graphs import assert_same, batched_case, fixed_case, write_batched, write_fixed

DEFENSE = BUNDLED_DEFENSES["face-et"]
GPU = examine_gpu()
pytestmark = pytest.mark.skipif(not GPU.works, reason=GPU.detail)


def needing(backend):
    if backend not in installed_backends():
        pytest.skip(f"the {backend} backend is not installed")


@pytest.mark.parametrize("library", ["cuda.bindings", "pycuda"])
def test_memory_goes_to_the_device_and_back(library, monkeypatch):
    from auramask_rt.runtime.backends.tensorrt import devices

    if not is_installed(library):
        pytest.skip(f"{library} is not installed")
    monkeypatch.setattr(devices, "is_installed", lambda name: name == library)
    device = devices.open_device()
    with device.current():
        stream, buffer = device.new_stream(), device.allocate((4, 100), np.dtype("float32"))
        buffer.host[:] = 7
        device.upload(buffer, 4, stream)
        device.wait(stream)
        buffer.host[:] = 0
        graph = device.capture(stream, lambda: not device.download(buffer, 2, stream))
        graph.launch() if graph else device.download(buffer, 2, stream)
        device.wait(stream)
        assert buffer.host.sum(axis=1).tolist() == [700, 700, 0, 0]
        assert (graph is None) == (library == "pycuda")
    device.close()


@pytest.mark.parametrize("name", ["tensorrt", "cuda"])
def test_the_gpu_agrees_with_the_cpu_as_batches_change(protector, name):
    needing(name)
    backend = open_network(DEFENSE, name)
    for count in (1, 1, 1, 3, 3, 3, 40, 1):
        crops = np.resize(crops_for(backend.metadata), (count, *backend.defense.input_shape))
        assert output_psnr(backend(crops), protector.backend(crops)) > 40
    backend.close()


@pytest.mark.parametrize("name", ["tensorrt", "cuda"])
def test_graphs_that_are_no_defenses_run(name, tmp_path):
    needing(name)
    batched = [batched_case(count, seed) for seed, count in enumerate([1, 1, 1, 3, 3, 3, 40, 1])]
    for write, cases in [(write_batched, batched), (write_fixed, map(fixed_case, range(4)))]:
        with open_backend(write(tmp_path), name) as backend:
            for inputs, expected in cases:
                assert_same(backend.run(inputs), expected)


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_an_exported_engine_protects_a_photo_as_the_cpu_does(protector, astronaut, tmp_path, precision):
    needing("tensorrt")
    result = aurart("export", DEFENSE, "--precision", precision, "--faces", BUNDLED_FACES, "-o", tmp_path / "d.onnx")
    assert "it ran on the" in result.stdout, result.output
    with Protector(tmp_path / "d.engine") as on_gpu:
        assert difference(on_gpu.protect(astronaut).image, protector.protect(astronaut).image).mean() < 0.2
