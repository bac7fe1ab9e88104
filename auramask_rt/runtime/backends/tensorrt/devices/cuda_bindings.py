"""A GPU through NVIDIA's `cuda-bindings`."""

import ctypes
import math
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from auramask_rt.runtime.backends.tensorrt.devices.base import Buffer, Device, Graph
from auramask_rt.runtime.errors import AurartError


class CudaBindingsDevice(Device):
    """Drives the GPU through the CUDA runtime API."""

    def __init__(self) -> None:
        super().__init__()
        try:
            self._api = import_module("cuda.bindings.runtime")
            (properties,) = self._call("cudaGetDeviceProperties", 0)
        except (AurartError, ImportError, RuntimeError) as error:  # the bindings raise when there is no driver to load
            raise AurartError(f"no usable NVIDIA GPU ({str(error).splitlines()[0]})") from error
        self.name = properties.name.decode().rstrip("\0")

    def _call(self, function: str, *arguments: Any) -> list[Any]:
        status, *results = getattr(self._api, function)(*arguments)
        if status != self._api.cudaError_t.cudaSuccess:
            raise AurartError(f"{function} failed: {status.name}")
        return results

    def new_stream(self) -> int:
        (stream,) = self._call("cudaStreamCreateWithFlags", self._api.cudaStreamNonBlocking)
        self._cleanup.callback(self._call, "cudaStreamDestroy", stream)
        return int(stream)

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype) -> Buffer:
        size = math.prod(shape) * dtype.itemsize
        (host,) = self._call("cudaMallocHost", size)
        self._cleanup.callback(self._call, "cudaFreeHost", host)
        (address,) = self._call("cudaMalloc", size)
        self._cleanup.callback(self._call, "cudaFree", address)
        pinned = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(host))
        return Buffer(pinned.view(dtype).reshape(shape), address)

    def upload(self, buffer: Buffer, count: int, stream: int) -> None:
        host, kind = buffer.host[:count], self._api.cudaMemcpyKind.cudaMemcpyHostToDevice
        self._call("cudaMemcpyAsync", buffer.address, host.ctypes.data, host.nbytes, kind, stream)

    def download(self, buffer: Buffer, count: int, stream: int) -> None:
        host, kind = buffer.host[:count], self._api.cudaMemcpyKind.cudaMemcpyDeviceToHost
        self._call("cudaMemcpyAsync", host.ctypes.data, buffer.address, host.nbytes, kind, stream)

    def wait(self, stream: int) -> None:
        self._call("cudaStreamSynchronize", stream)

    def capture(self, stream: int, work: Callable[[], bool]) -> Graph | None:
        # Thread-local, so that another thread may go on using its own stream.
        self._call("cudaStreamBeginCapture", stream, self._api.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal)
        try:
            queued = work()
        finally:
            status, graph = self._api.cudaStreamEndCapture(stream)
        if status != self._api.cudaError_t.cudaSuccess:
            self._api.cudaGetLastError()  # clears the error
            return None
        try:
            if not queued:
                return None
            (executable,) = self._call("cudaGraphInstantiate", graph, 0)
        finally:
            self._call("cudaGraphDestroy", graph)
        return Graph(
            partial(self._call, "cudaGraphLaunch", executable, stream),
            partial(self._call, "cudaGraphExecDestroy", executable),
        )
