"""What TensorRT's backend asks of a GPU. A stream is its CUDA handle."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Buffer:
    """Pinned uint8 host memory, and its twin on the device."""

    host: np.ndarray
    address: int


@dataclass(frozen=True)
class Graph:
    """Work that was recorded on a stream, to be queued there again in one call."""

    launch: Callable[[], object]
    free: Callable[[], object]


class Device(ABC):
    name: str

    def __init__(self) -> None:
        self._cleanup = ExitStack()

    def current(self) -> AbstractContextManager[None]:
        """Every other call, and TensorRT's, belongs inside this."""
        return nullcontext()

    @abstractmethod
    def new_stream(self) -> int: ...

    @abstractmethod
    def allocate(self, shape: tuple[int, ...]) -> Buffer: ...

    @abstractmethod
    def upload(self, buffer: Buffer, count: int, stream: int) -> None:
        """Queue a copy of the first `count` items to the device."""

    @abstractmethod
    def download(self, buffer: Buffer, count: int, stream: int) -> None:
        """Queue a copy of the first `count` items to the host."""

    @abstractmethod
    def wait(self, stream: int) -> None: ...

    def record(self, stream: int, work: Callable[[], bool]) -> Graph | None:
        """A graph of what `work` queues, without running it, or None where that can't be done."""
        return None

    def close(self) -> None:
        with self.current():
            self._cleanup.close()
