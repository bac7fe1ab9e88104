"""Samples the frames of a protected clip, each with the frame of the original that is shown at the same time."""

from collections.abc import Iterable, Iterator

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.media.clip import Frame

TIME_TOLERANCE = 0.004
"""Containers round a frame's time by up to this many seconds."""
LENGTH_TOLERANCE = 0.5
"""A copy whose length differs by more seconds than this was cut, so its frames can't be paired by time."""


def sampled_pairs(
    originals: Iterable[Frame], copies: Iterable[Frame], interval: float
) -> Iterator[tuple[Frame, Frame]]:
    """Yield an original frame and its copy every `interval` seconds, or for every frame if that is 0.

    Frames are paired by time, since an encoder may merge or drop some. Raises `AurartError`, at the end, if the two
    clips differ in length.
    """
    originals = iter(originals)
    original, upcoming = None, next(originals, None)
    last_sampled, copy = None, None
    for copy in copies:
        now = copy.span.start
        while upcoming and (original is None or upcoming.span.start <= now + TIME_TOLERANCE):
            original, upcoming = upcoming, next(originals, None)
            # The frames of a GIF may all have a duration of 0, and are then paired in order.
            if original.span.start >= now - TIME_TOLERANCE:
                break
        if original and (last_sampled is None or now - last_sampled >= interval - TIME_TOLERANCE):
            last_sampled = now
            yield original, copy
    if original is None or copy is None:
        raise AurartError("it or its original has no frame that can be decoded")
    for frame in originals if upcoming else ():
        upcoming = frame
    if abs((upcoming or original).span.end - copy.span.end) > LENGTH_TOLERANCE:
        raise AurartError("it is longer or shorter than its original")
