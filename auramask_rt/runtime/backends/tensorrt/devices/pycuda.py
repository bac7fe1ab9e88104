"""A GPU through PyCUDA."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np

from auramask_rt.runtime.backends.tensorrt.devices.base import Buffer, Device
from auramask_rt.runtime.errors import AurartError


class PyCudaDevice(Device):
    """Drives the GPU through the CUDA driver API. PyCUDA can't capture CUDA graphs."""

    def __init__(self) -> None:
        super().__init__()
        try:
            self._api = import_module("pycuda.driver")
            self._api.init()
            device = self._api.Device(0)
            # The primary context is the one that TensorRT uses.
            self._context = device.retain_primary_context()
        except Exception as error:  # PyCUDA's own error types are missing when it can't load the driver
            raise AurartError(f"no usable NVIDIA GPU ({error})") from error
        self.name = device.name()
        self._streams: dict[int, Any] = {}
        self._cleanup.callback(self._streams.clear)

    @contextmanager
    def current(self) -> Iterator[None]:
        self._context.push()
        try:
            yield
        except self._api.Error as error:
            raise AurartError(f"CUDA failed: {error}") from error
        finally:
            self._context.pop()

    def new_stream(self) -> int:
        stream = self._api.Stream()
        self._streams[stream.handle] = stream
        return stream.handle

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype) -> Buffer:
        host = self._api.pagelocked_empty(shape, dtype)
        self._cleanup.callback(host.base.free)
        allocation = self._api.mem_alloc(host.nbytes)
        self._cleanup.callback(allocation.free)
        return Buffer(host, int(allocation))

    def upload(self, buffer: Buffer, count: int, stream: int) -> None:
        self._api.memcpy_htod_async(buffer.address, buffer.host[:count], self._streams[stream])

    def download(self, buffer: Buffer, count: int, stream: int) -> None:
        self._api.memcpy_dtoh_async(buffer.host[:count], buffer.address, self._streams[stream])

    def wait(self, stream: int) -> None:
        self._streams[stream].synchronize()
