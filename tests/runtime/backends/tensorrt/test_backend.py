import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from platformdirs import user_cache_path

from auramask_rt import AurartError
from auramask_rt.evaluate.quality.measures import output_psnr
from auramask_rt.runtime.defenses.network import open_network
from auramask_rt.runtime.models.locations import BUNDLED_DEFENSES
from tests.helpers import crops_for
from tests.runtime.backends.tensorrt.fake_cuda import FakeCuda
from tests.runtime.backends.tensorrt.fake_gpu import FakeGpu, FakeRuntimeCache, FakeRuntimeConfig

DEFENSE = BUNDLED_DEFENSES["face-et"]


@pytest.fixture(params=["cuda.bindings", "pycuda"])
def gpu(monkeypatch, request):
    return FakeGpu(monkeypatch, request.param)


@pytest.fixture(scope="module")
def crops(protector):
    faces = crops_for(protector.backend.metadata)
    return np.stack([np.roll(faces[shift % 2], shift, axis=0) for shift in range(19)])


def test_auto_takes_the_gpu_splits_a_large_batch_and_frees_everything(gpu, protector, crops):
    backend = open_network(DEFENSE)
    allocations = gpu.allocations_left
    outputs = backend(crops)
    backend(crops[1:3])
    assert (backend.name, backend.notes, backend.metadata) == ("tensorrt", [], protector.backend.metadata)
    assert output_psnr(outputs, protector.backend(crops)) > 70
    assert gpu.allocations_left == allocations
    backend.close()
    assert not gpu.memory
    assert not gpu.graphs
    with pytest.raises(AurartError, match="closed"):
        backend(crops)


def test_two_batches_are_under_way_at_once(gpu, protector, crops):
    backend = open_network(DEFENSE)
    gpu.before_waiting = threading.Barrier(2, timeout=20).wait
    with ThreadPoolExecutor(2) as pool:
        outputs = np.concatenate(list(pool.map(backend, [crops[:1], crops[1:2]])))
    assert output_psnr(outputs, protector.backend(crops[:2])) > 70


@pytest.mark.parametrize("can_capture", [True, False])
def test_a_graph_is_replayed_only_for_its_own_batch_size(monkeypatch, protector, crops, can_capture):
    gpu = FakeGpu(monkeypatch)
    gpu.can_capture = can_capture
    backend = open_network(DEFENSE)
    expected, gpu.launches = protector.backend(crops[:8]), 0
    for start, count in enumerate([1, 2, 2, 2, 1, 3]):
        assert output_psnr(backend(crops[start : start + count]), expected[start : start + count]) > 70
    assert gpu.launches == 3 * can_capture


def test_tensorrt_rtx_is_left_to_record_its_own_graphs(monkeypatch):
    gpu = FakeGpu(monkeypatch, rtx=True)
    open_network(DEFENSE, "tensorrt")
    assert (gpu.strategies, gpu.launches) == (["whole", "whole"], 0)


def test_an_engine_is_built_once_and_again_when_it_is_stale(gpu):
    open_network(DEFENSE)
    open_network(DEFENSE)
    assert gpu.builds == 1
    next(user_cache_path("aurart").glob("*.engine")).write_bytes(b"stale")
    assert open_network(DEFENSE).name == "tensorrt"
    assert gpu.builds == 2


@pytest.mark.parametrize(("fault", "value", "reason"), [("error", 9, "levels off"), ("allocations_left", 7, "Memory")])
def test_a_gpu_that_goes_wrong_is_not_used(gpu, fault, value, reason):
    setattr(gpu, fault, value)
    backend = open_network(DEFENSE)
    assert backend.name == "onnxruntime"
    assert reason in backend.notes[0]
    assert not gpu.memory


def test_tensorrt_rtx_compiles_its_kernels_once_and_again_when_they_are_stale(monkeypatch):
    gpu = FakeGpu(monkeypatch, rtx=True)
    for _ in range(2):
        open_network(DEFENSE, "tensorrt")
    assert gpu.compilations == 1
    next(user_cache_path("aurart").glob("*.kernels")).write_bytes(b"stale")
    for _ in range(2):
        open_network(DEFENSE, "tensorrt")
    assert gpu.compilations == 2


def test_a_cache_folder_that_can_not_be_written_only_costs_time(monkeypatch, tmp_path):
    FakeGpu(monkeypatch, rtx=True)
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert open_network(DEFENSE).name == "tensorrt"


def test_an_engine_with_the_label_of_release_0_2_runs(gpu, protector, crops, tmp_path):
    metadata = protector.backend.metadata
    label = f'{{"aurart": {metadata.to_json()}, "built_for": "tensorrt_rtx 1.7, any RTX GPU, Linux x86_64"}}'
    (tmp_path / "x.engine").write_bytes(gpu.build(DEFENSE, label))
    with open_network(tmp_path / "x.engine") as network:
        assert network.metadata == metadata
        assert output_psnr(network(crops[:2]), protector.backend(crops[:2])) > 70


def test_a_stale_or_foreign_engine_is_refused_by_name(gpu, tmp_path):
    stale, foreign = b'ftrt "built_for": "tensorrt 10.3, Orin"', gpu.build(DEFENSE, "Unnamed Network 0")
    for plan, reason in [(stale, "built for tensorrt 10.3, Orin"), (foreign, "not an aurart defense")]:
        (tmp_path / "x.engine").write_bytes(plan)
        with pytest.raises(AurartError, match=rf"x\.engine: .*{reason}"):
            open_network(tmp_path / "x.engine")


def test_the_stand_ins_offer_only_what_the_real_libraries_have(monkeypatch):
    cuda, trt = pytest.importorskip("cuda.bindings.runtime"), pytest.importorskip("tensorrt_rtx")
    gpu = FakeGpu(monkeypatch)
    engine = gpu.load(gpu.build(DEFENSE))
    fakes = {
        cuda: FakeCuda().as_bindings(),
        trt.ICudaEngine: engine,
        trt.IExecutionContext: engine.create_execution_context(),
        trt.IRuntimeConfig: FakeRuntimeConfig,
        trt.IRuntimeCache: FakeRuntimeCache,
    }
    names = [(real, name) for real, fake in fakes.items() for name in vars(fake) if not name.startswith("_")]
    assert [name for real, name in names if not hasattr(real, name)] == []
