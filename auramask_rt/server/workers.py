"""Runs requests' work in threads, a few at a time, and stops work that nobody waits for."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import cv2
from starlette.types import Receive

from auramask_rt.runtime.parallel import MAX_WORKERS, THREAD_NAME
from auramask_rt.runtime.progress import Progress, ProgressCallback, reporting_progress
from auramask_rt.server.failures import RequestError

Result = TypeVar("Result")


class Workers:
    """Gives a request that comes alone every core, and under load one core each, which gets more done."""

    def __init__(self) -> None:
        # At least two, so that one long clip does not hold up every photo.
        count = min(max(cv2.getNumberOfCPUs(), 2), MAX_WORKERS)
        self._pool, self._pending = ThreadPoolExecutor(count, "aurart-request"), 0

    async def run(
        self, work: Callable[[], Result], receive: Receive, on_progress: ProgressCallback | None = None
    ) -> Result:
        """Do `work` for a request whose body has been read. If the client leaves, it stops at its next progress."""
        abandoned = threading.Event()

        def check(progress: Progress | None) -> None:
            if abandoned.is_set() and not (progress and progress.finished):
                raise RequestError("cancelled", "the client left")
            if progress and on_progress:
                on_progress(progress)

        def attempt() -> Result:
            check(None)
            # `parallel_map` starts no threads from one that is named as its own.
            threading.current_thread().name = THREAD_NAME if self._pending > 1 else "aurart-request"
            with reporting_progress(check):
                return work()

        async def watch() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            abandoned.set()

        watching = asyncio.create_task(watch())
        self._pending += 1
        try:
            return await asyncio.wrap_future(self._pool.submit(attempt))
        finally:
            self._pending -= 1
            abandoned.set()
            watching.cancel()

    def close(self) -> None:
        """Wait for the work that has begun."""
        self._pool.shutdown(cancel_futures=True)
