"""Spreads work over the cores. Threads suffice, since OpenCV, Pillow and ONNX Runtime all release the GIL."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import cv2
import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

THREAD_NAME = "aurart-worker"
# Each worker may hold a whole photo, so their number bounds the memory.
MAX_WORKERS = 8
# A band stays in the processor's cache through every step of its work. A few are not worth a thread.
BAND_PIXELS, BANDS_PER_TASK = 1 << 16, 16


def on_one_core(function: Callable[[], Result]) -> Result:
    """Call `function` so that no `parallel_map` inside it starts threads, for when other processes use the cores."""
    with ThreadPoolExecutor(1, THREAD_NAME) as pool:
        return pool.submit(function).result()


def in_bands(make: Callable[[slice], np.ndarray], picture: np.ndarray) -> np.ndarray:
    """Fill `picture` in parallel, a band of rows at a time, with what `make` returns for each band, and return it."""
    height, rows = len(picture), max(BAND_PIXELS // picture.shape[1], 1)

    def fill(first: int) -> None:
        for start in range(first, min(first + rows * BANDS_PER_TASK, height), rows):
            band = slice(start, min(start + rows, height))
            picture[band] = make(band)

    list(parallel_map(fill, range(0, height, rows * BANDS_PER_TASK)))
    return picture


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int = 0
) -> Generator[Result, None, None]:
    """Yield `function(item)` for each item, in order, computed in threads a few items ahead.

    Inside another `parallel_map` the cores are taken already, so there it is a plain `map`.

    Args:
        workers: how many threads. By default one for each core, up to `MAX_WORKERS`.
    """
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
