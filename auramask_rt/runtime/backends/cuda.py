"""The little of CUDA that running an engine needs, through `cuda-bindings`."""

import ctypes
import math
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from auramask_rt.runtime.errors import AurartError, require_extra


@dataclass(frozen=True)
class Buffer:
    """Pinned host memory and its twin on the device."""

    host: np.ndarray
    address: int


class Device:
    """The current GPU, with one stream."""

    def __init__(self) -> None:
        require_extra("tensorrt-rtx", "cuda", "cuda.bindings")
        self._api = import_module("cuda.bindings.runtime")
        self._cleanup = ExitStack()
        try:
            (properties,) = self._call("cudaGetDeviceProperties", *self._call("cudaGetDevice"))
        except (AurartError, RuntimeError) as error:  # the bindings raise when there is no driver to load
            raise AurartError(f"no usable NVIDIA GPU ({str(error).splitlines()[0]})") from error
        self.name: str = properties.name.decode().rstrip("\0")
        (self.stream,) = self._call("cudaStreamCreate")
        self._cleanup.callback(self._call, "cudaStreamDestroy", self.stream)

    def _call(self, function: str, *arguments: Any) -> list[Any]:
        status, *results = getattr(self._api, function)(*arguments)
        if status != self._api.cudaError_t.cudaSuccess:
            raise AurartError(f"{function} failed: {status.name}")
        return results

    def allocate(self, shape: tuple[int, ...], dtype: type) -> Buffer:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        (host,) = self._call("cudaMallocHost", size)
        self._cleanup.callback(self._call, "cudaFreeHost", host)
        (address,) = self._call("cudaMalloc", size)
        self._cleanup.callback(self._call, "cudaFree", address)
        pinned = memoryview((ctypes.c_byte * size).from_address(host))
        return Buffer(np.frombuffer(pinned, dtype).reshape(shape), address)

    def upload(self, buffer: Buffer, count: int) -> None:
        kind = self._api.cudaMemcpyKind.cudaMemcpyHostToDevice
        self._call(
            "cudaMemcpyAsync", buffer.address, buffer.host.ctypes.data, buffer.host[:count].nbytes, kind, self.stream
        )

    def download(self, buffer: Buffer, count: int) -> None:
        kind = self._api.cudaMemcpyKind.cudaMemcpyDeviceToHost
        self._call(
            "cudaMemcpyAsync", buffer.host.ctypes.data, buffer.address, buffer.host[:count].nbytes, kind, self.stream
        )

    def wait(self) -> None:
        self._call("cudaStreamSynchronize", self.stream)

    def close(self) -> None:
        self._cleanup.close()
