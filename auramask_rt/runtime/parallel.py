"""Spreads work over the cores. OpenCV, Pillow and ONNX Runtime all let go of the interpreter lock."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import cv2

Item = TypeVar("Item")
Result = TypeVar("Result")

THREAD_NAME = "aurart-worker"
# Each worker may hold a whole photo, so their number bounds the memory.
MAX_WORKERS = 8


def on_one_core(function: Callable[[], Result]) -> Result:
    """For when other processes have the other cores."""
    with ThreadPoolExecutor(1, THREAD_NAME) as pool:
        return pool.submit(function).result()


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int = 0
) -> Generator[Result, None, None]:
    """`map` on every core, in order. Inside another `parallel_map` the cores are taken, and it is plain `map`."""
    workers = workers or min(cv2.getNumberOfCPUs(), MAX_WORKERS)
    alone = isinstance(items, list | range) and len(items) < 2
    if alone or workers == 1 or threading.current_thread().name.startswith(THREAD_NAME):
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(workers, THREAD_NAME)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
