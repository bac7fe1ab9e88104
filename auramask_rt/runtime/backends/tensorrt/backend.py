"""TensorRT or TensorRT-RTX, on an NVIDIA GPU."""

from pathlib import Path
from queue import LifoQueue
from typing import Any

import numpy as np

from auramask_rt.runtime.backends.base import Backend, Tensors, TensorSpec, check_fixed_shapes
from auramask_rt.runtime.backends.tensorrt.builder import build_engine
from auramask_rt.runtime.backends.tensorrt.cache import CacheFile
from auramask_rt.runtime.backends.tensorrt.contexts import ContextFactory
from auramask_rt.runtime.backends.tensorrt.devices import open_device
from auramask_rt.runtime.backends.tensorrt.label import built_for, label_properties
from auramask_rt.runtime.backends.tensorrt.library import failure, library_version, load_tensorrt
from auramask_rt.runtime.backends.tensorrt.slot import ExecutionSlot
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.models.graphs import graph_properties, load_graph


class TensorRTBackend(Backend):
    """Runs an `.engine` file as it is, or an ONNX file through an engine that is built once and cached.

    Args:
        slots: how many batches can be under way at once. Each slot has its own working memory on the GPU.
    """

    name = "tensorrt"
    warm_up_runs = 2  # the second replays a CUDA graph

    def __init__(self, path: Path, slots: int = 2) -> None:
        trt, logger = load_tensorrt()
        self._device = open_device()
        self._contexts: ContextFactory | None = None
        self._slots: list[ExecutionSlot] = []
        # Last in, first out: a lone caller keeps its slot, and so its CUDA graph.
        self._idle: LifoQueue[ExecutionSlot | None] = LifoQueue()
        try:
            with self._device.current():
                self._runtime = trt.Runtime(logger)
                self._start(trt, path, slots)
        except BaseException:
            self.close()
            raise

    def _start(self, trt: Any, path: Path, slots: int) -> None:
        content = path.read_bytes()
        cache_key = content + f"{library_version()} {self._device.name}".encode()
        if path.suffix == ".engine":
            engine = self._load(content, path)
            properties = label_properties(engine.name)
        else:
            engine = self._load_or_build(path, CacheFile(cache_key, ".engine"))
            properties = graph_properties(load_graph(path))
        inputs, outputs = (_specs(trt, engine, mode) for mode in (trt.TensorIOMode.INPUT, trt.TensorIOMode.OUTPUT))
        super().__init__(path, inputs, outputs, properties)
        check_fixed_shapes(outputs, path)
        # A profile's shapes are the smallest, the best and the largest.
        self.max_batch = min((engine.get_tensor_profile_shape(name, 0)[2][0] for name in self._batched), default=1)
        self._contexts = ContextFactory(trt, engine, CacheFile(cache_key, ".kernels"))
        for _ in range(slots):
            self._slots.append(ExecutionSlot(self, self._contexts, self._device))
            self._idle.put(self._slots[-1])
        self._contexts.save_kernels()

    def _load(self, plan: bytes, path: Path) -> Any:
        if (engine := self._runtime.deserialize_cuda_engine(plan)) is None:
            advice = ". Use the .onnx file, which builds an engine for this machine" if path.suffix == ".engine" else ""
            raise failure(
                f"{path}: the engine was built for {built_for(plan)}, and {library_version()} can't load it on the "
                f"{self._device.name}{advice}"
            )
        return engine

    def _load_or_build(self, path: Path, cached: CacheFile) -> Any:
        if (plan := cached.read()) and (engine := self._runtime.deserialize_cuda_engine(plan)) is not None:
            return engine
        plan = build_engine(path, with_metadata=False)
        cached.write(plan)
        return self._load(plan, path)

    def _run(self, inputs: Tensors, count: int) -> Tensors:
        slot = self._idle.get()
        try:
            if slot is None:
                raise AurartError("the TensorRT backend is closed")
            with self._device.current():
                return slot.run(inputs, count)
        finally:
            self._idle.put(slot)

    def close(self) -> None:
        slots, self._slots = self._slots, []
        for _ in slots:
            self._idle.get()  # waits for the batches that are under way
        self._idle.put(None)
        with self._device.current():
            for slot in slots:
                slot.close()
            if self._contexts:
                self._contexts.save_kernels()
            self._contexts = None
        self._device.close()


def _specs(trt: Any, engine: Any, mode: Any) -> dict[str, TensorSpec]:
    return {
        name: TensorSpec(
            np.dtype(trt.nptype(engine.get_tensor_dtype(name))),
            tuple(None if size < 0 else size for size in engine.get_tensor_shape(name)),
        )
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors))
        if engine.get_tensor_mode(name) == mode
    }
