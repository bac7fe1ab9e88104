"""What TensorRT's backend asks of a GPU. A stream is its CUDA handle."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Buffer:
    """An array in pinned (page-locked) host memory, and the address of as much memory on the device."""

    host: np.ndarray
    address: int


@dataclass(frozen=True)
class Graph:
    """A CUDA graph: work that was captured on a stream, to be queued there again in one call."""

    launch: Callable[[], object]
    free: Callable[[], object]


class Device(ABC):
    """The first visible NVIDIA GPU, and everything that has been allocated on it."""

    name: str

    def __init__(self) -> None:
        self._cleanup = ExitStack()

    def current(self) -> AbstractContextManager[None]:
        """Make the GPU current for this thread. Every other call, and TensorRT's, belongs inside the block."""
        return nullcontext()

    @abstractmethod
    def new_stream(self) -> int:
        """Create a stream, which lives until the device is closed."""

    @abstractmethod
    def allocate(self, shape: tuple[int, ...], dtype: np.dtype) -> Buffer:
        """Allocate a buffer, which lives until the device is closed."""

    @abstractmethod
    def upload(self, buffer: Buffer, count: int, stream: int) -> None:
        """Queue a copy of the first `count` items to the device."""

    @abstractmethod
    def download(self, buffer: Buffer, count: int, stream: int) -> None:
        """Queue a copy of the first `count` items to the host."""

    @abstractmethod
    def wait(self, stream: int) -> None:
        """Block until the stream's work is done."""

    def capture(self, stream: int, work: Callable[[], bool]) -> Graph | None:
        """Capture what `work` queues as a CUDA graph, without running it. Return None where that can't be done."""
        return None

    def close(self) -> None:
        """Free every stream and buffer."""
        with self.current():
            self._cleanup.close()
