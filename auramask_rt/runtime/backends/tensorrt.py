"""TensorRT or TensorRT-RTX, on an NVIDIA GPU."""

import hashlib
import json
import threading
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from auramask_rt.runtime.backends.agreement import FP16_TOLERANCE, probe_crops, relative_error
from auramask_rt.runtime.backends.base import CHANGE_SHAPE, CROP_SHAPE, MAX_BATCH, Backend
from auramask_rt.runtime.backends.cuda import Device
from auramask_rt.runtime.backends.onnx_runtime import OnnxRuntimeBackend
from auramask_rt.runtime.description import INPUT_NAME, METADATA_KEY, OUTPUT_NAME, Description
from auramask_rt.runtime.engine import build_engine, library_version, load_tensorrt
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.files import atomic_path


class TensorRTBackend(Backend):
    """Runs an `.engine` file as it is, or an ONNX defense through an engine that is built once and checked."""

    name = "tensorrt"

    def __init__(self, path: Path) -> None:
        load_tensorrt()
        self._device = Device()
        self._lock = threading.Lock()
        try:
            if path.suffix == ".engine":
                self._load(path)
            else:
                self._load_checked(path)
        except BaseException:
            self.close()
            raise

    def _load_checked(self, path: Path) -> None:
        reference = OnnxRuntimeBackend(path)
        key = hashlib.sha256(path.read_bytes() + f"{library_version()} {self._device.name}".encode()).hexdigest()
        cached = user_cache_path("aurart") / f"{key[:24]}.engine"
        if not cached.exists():
            with atomic_path(cached) as partial:
                partial.write_bytes(build_engine(path))
        self._load(cached)
        # An engine that is wrong would still give photos that look protected.
        crops = probe_crops()
        if not (error := relative_error(self(crops), reference(crops))) <= FP16_TOLERANCE:
            raise AurartError(f"{cached}: this engine's output differs from that of {path} by {error:.0%}")

    def _load(self, path: Path) -> None:
        trt, logger = load_tensorrt()
        self._runtime = trt.Runtime(logger)
        self._engine = self._runtime.deserialize_cuda_engine(path.read_bytes())
        if self._engine is None:
            raise AurartError(
                f"{path}: {library_version()} can't load it on the {self._device.name}. An engine works only with the "
                "version and GPU that it was built for: delete it and export again here, or use the .onnx file."
            )
        try:
            description = json.dumps(json.loads(self._engine.name)[METADATA_KEY])
        except (ValueError, KeyError, TypeError):
            description = None
        self.description = Description.from_json(description, path)
        self._context = self._engine.create_execution_context()
        if self._context is None:
            raise AurartError(f"{path}: TensorRT could not make an execution context; the GPU may be out of memory")
        self._crops = self._device.allocate((MAX_BATCH, *CROP_SHAPE), np.uint8)
        self._changes = self._device.allocate((MAX_BATCH, *CHANGE_SHAPE), np.float32)
        for name, buffer, dtype in [(INPUT_NAME, self._crops, trt.uint8), (OUTPUT_NAME, self._changes, trt.float32)]:
            fits = tuple(self._engine.get_tensor_shape(name))[1:] == buffer.host.shape[1:]
            if not (
                fits
                and self._engine.get_tensor_dtype(name) == dtype
                and self._context.set_tensor_address(name, buffer.address)
            ):
                raise AurartError(f"{path}: has no {buffer.host.dtype} tensor {name!r} of {buffer.host.shape[1:]}")

    def _run(self, crops: np.ndarray) -> np.ndarray:
        count = len(crops)
        with self._lock:
            if self._context is None:
                raise AurartError("the TensorRT backend is closed")
            self._crops.host[:count] = crops
            self._device.upload(self._crops, count)
            if not self._context.set_input_shape(INPUT_NAME, crops.shape):
                raise AurartError(f"the TensorRT engine does not take a batch of {count}")
            if not self._context.execute_async_v3(int(self._device.stream)):
                raise AurartError("TensorRT could not run the engine")
            self._device.download(self._changes, count)
            self._device.wait()
            return self._changes.host[:count].copy()

    def close(self) -> None:
        with self._lock:
            self._context = None
            self._engine = None
            self._device.close()
