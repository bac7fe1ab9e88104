"""Reports the progress of long work to a callback. The library itself draws nothing."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")


@dataclass(frozen=True)
class Progress:
    """How far one task has come. Tasks can nest, as a video's frames do inside a folder's files."""

    task: str
    """What is being done, such as "Finding faces", or the name of a video."""
    done: int
    total: int | None
    """None where the amount of work is not known."""
    detail: str = ""
    """Current figures, such as a training run's losses."""
    finished: bool = False
    """Whether this is the task's last report. It is also sent when the task fails."""


ProgressCallback = Callable[[Progress], None]
_callback: ContextVar[ProgressCallback | None] = ContextVar("progress_callback", default=None)


@contextmanager
def reporting_progress(callback: ProgressCallback) -> Iterator[None]:
    """Send the progress of all work that this thread starts inside the block to `callback`.

    An exception that the callback raises stops the work.
    """
    token = _callback.set(callback)
    try:
        yield
    finally:
        _callback.reset(token)


def report(progress: Progress) -> None:
    """Pass `progress` to the current callback, if there is one."""
    if callback := _callback.get():
        callback(progress)


def tracked(items: Iterable[Item], task: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items`, and report each one as a unit of `task`."""
    done = 0
    try:
        report(Progress(task, done, total))
        for done, item in enumerate(items, 1):
            report(Progress(task, done, total))
            yield item
    finally:
        report(Progress(task, done, total, finished=True))
