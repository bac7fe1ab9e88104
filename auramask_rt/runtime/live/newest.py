"""Lets the stages of a live stream overlap, with no queue between them."""

import threading
from collections import deque
from collections.abc import Generator, Iterable
from typing import TypeVar

Item = TypeVar("Item")

PATIENCE_SECONDS = 0.25
# A source that hangs must not hang the program's end.
JOIN_SECONDS = 2


def newest(items: Iterable[Item]) -> Generator[Item | None, None, None]:
    """Run `items` in a thread, and yield only the latest each time, or None when none has come for a while."""
    slot: deque[Item] = deque(maxlen=1)
    changed, ended = threading.Condition(), threading.Event()
    failures: list[Exception] = []

    def produce() -> None:
        try:
            for item in items:
                if ended.is_set():
                    break
                with changed:
                    slot.append(item)
                    changed.notify()
        except Exception as error:  # raised again in the reader's thread
            failures.append(error)
        finally:
            with changed:
                ended.set()
                changed.notify()

    thread = threading.Thread(target=produce, daemon=True)
    thread.start()
    try:
        while True:
            with changed:
                changed.wait_for(lambda: slot or ended.is_set(), PATIENCE_SECONDS)
                if not slot and ended.is_set():
                    break
                item = slot.pop() if slot else None
            yield item
    finally:
        ended.set()
        thread.join(JOIN_SECONDS)
    if failures:
        raise failures[0]
