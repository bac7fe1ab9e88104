"""TensorRT or TensorRT-RTX, on an NVIDIA GPU."""

import hashlib
from pathlib import Path
from queue import LifoQueue
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from auramask_rt.runtime.backends.base import Backend
from auramask_rt.runtime.backends.tensorrt.builder import (
    build_engine,
    built_for,
    describe_engine,
    library_version,
    load_tensorrt,
)
from auramask_rt.runtime.backends.tensorrt.devices import open_device
from auramask_rt.runtime.backends.tensorrt.slot import ExecutionSlot
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.files import atomic_path

LANES = 2


class TensorRTBackend(Backend):
    """Runs an `.engine` file as it is, or an ONNX defense through an engine that is built once and cached."""

    name = "tensorrt"
    runs_to_settle = 2

    def __init__(self, path: Path) -> None:
        trt, logger = load_tensorrt()
        self._device = open_device()
        self._lanes: list[ExecutionSlot] = []
        # Last in, first out: a lone caller keeps its lane, and so its graph.
        self._idle: LifoQueue[ExecutionSlot | None] = LifoQueue()
        try:
            with self._device.current():
                self._runtime = trt.Runtime(logger)
                self._engine = self._load_engine(path) if path.suffix == ".engine" else self._load_cached(path)
                self._start(trt, path)
        except BaseException:
            self.close()
            raise

    def _load_engine(self, path: Path) -> Any:
        plan = path.read_bytes()
        if (engine := self._runtime.deserialize_cuda_engine(plan)) is None:
            raise AurartError(
                f"{path}: it was built for {built_for(plan)}, and {library_version()} can't load it on the "
                f"{self._device.name}. Use the .onnx file, which builds an engine for this machine."
            )
        return engine

    def _load_cached(self, path: Path) -> Any:
        key = hashlib.sha256(path.read_bytes() + f"{library_version()} {self._device.name}".encode()).hexdigest()
        cached = user_cache_path("aurart") / f"{key[:24]}.engine"
        if cached.exists() and (engine := self._runtime.deserialize_cuda_engine(cached.read_bytes())) is not None:
            return engine
        with atomic_path(cached) as partial:
            partial.write_bytes(build_engine(path))
        return self._load_engine(cached)

    def _start(self, trt: Any, path: Path) -> None:
        engine = self._engine
        self.metadata = describe_engine(engine, path)
        self.max_batch = self.metadata.engine.max_batch
        names = map(engine.get_tensor_name, range(engine.num_io_tensors))
        self._check_tensors(
            path, {n: (engine.get_tensor_dtype(n) == trt.uint8, tuple(engine.get_tensor_shape(n))[1:]) for n in names}
        )
        for _ in range(LANES):
            self._lanes.append(ExecutionSlot(trt, engine, self._device, self.metadata))
            self._idle.put(self._lanes[-1])

    def _run(self, images: np.ndarray, outputs: np.ndarray) -> None:
        lane = self._idle.get()
        try:
            if lane is None:
                raise AurartError("the TensorRT backend is closed")
            with self._device.current():
                lane.run(images, outputs)
        finally:
            self._idle.put(lane)

    def close(self) -> None:
        lanes, self._lanes = self._lanes, []
        for _ in lanes:
            self._idle.get()  # waits for the batches that are under way
        self._idle.put(None)
        with self._device.current():
            for lane in lanes:
                lane.close()
            self._engine = None
        self._device.close()
