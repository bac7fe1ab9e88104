"""Protects frames as they come. It fails closed: in any doubt it gives the last protected frame again."""

import time
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from auramask_rt.runtime.defenses.keys import draw_key, key_source
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.face import Face, same_face
from auramask_rt.runtime.faces.tracker import Step, Track, Tracker
from auramask_rt.runtime.live.newest import newest
from auramask_rt.runtime.protector import Protector, check_picture

# After this long, a face that was lost is taken to have left.
HOLD_SECONDS = 1.0
BLANK_LEVEL = 64
# A share of a face's size. It is about one pixel of the network's crop, which is less than training jitters by.
NEAR_ENOUGH = 0.01
NO_FACE, FACE_LOST, STALLED = "no face found", "a face was lost", "waiting for the next frame"


@dataclass(frozen=True, eq=False)
class LiveFrame:
    image: np.ndarray
    faces: list[Face]
    captured: float
    """When the frame came in, by `time.monotonic`."""
    held: str | None = None
    """Why this is the last protected picture again, or a blank one before the first."""


class Live:
    """One stream, with one key. With `allow_no_face`, frames in which no face is found pass with the look alone."""

    def __init__(self, protector: Protector, *, allow_no_face: bool = False) -> None:
        if protector.whole_frame:
            raise AurartError("a whole frame is given for still photos only")
        self._protector, self._allow_no_face = protector, allow_no_face
        self._tracker = Tracker(protector.detector)
        self._key = np.empty(0)
        self._last: LiveFrame | None = None
        self._awaited, self._awaited_until = 0, 0.0

    def protect(self, frame: np.ndarray) -> LiveFrame:
        """The next RGB uint8 frame, with nothing dropped."""
        return self._protect(time.monotonic(), check_picture(frame).copy())

    def run(self, frames: Iterable[np.ndarray]) -> Generator[LiveFrame, None, None]:
        """Reading, protecting and the caller's own work overlap. A frame that would have to wait is dropped."""

        def protected() -> Iterator[LiveFrame]:
            with closing(newest((time.monotonic(), check_picture(frame).copy()) for frame in frames)) as captured:
                for each in captured:
                    if each:
                        yield self._protect(*each)
                    elif self._last:
                        yield replace(self._last, captured=time.monotonic(), held=STALLED)

        with closing(newest(protected())) as results:
            yield from filter(None, results)

    def _protect(self, captured: float, frame: np.ndarray) -> LiveFrame:
        if self._last is None:
            self._key = draw_key(key_source(self._protector.seed, frame))
            self._last = LiveFrame(np.full_like(frame, BLANK_LEVEL), [], captured)
        try:
            with ThreadPoolExecutor(1) as other_core:
                meanwhile = other_core.submit(self._cover_expected, frame)
                found = self._protector.detector.in_frame(frame)
            expectations, image = meanwhile.result()
            step = self._tracker.step(frame, expectations, found)
            if not (held := self._doubt(step, captured)):
                image = self._completed(frame, image, list(filter(None, expectations.values())), step)
                self._last = LiveFrame(image, [track.face for track in step.tracks if track.sure], captured)
        except Exception as error:  # whatever failed, the call goes on and shows nothing raw
            held = f"protection failed: {str(error) or type(error).__name__}"
        return replace(self._last, captured=captured, held=held)

    def _cover_expected(self, frame: np.ndarray) -> tuple[dict[Track, Face | None], np.ndarray]:
        """Made while the frame is searched."""
        expectations = self._tracker.expect(frame)
        return expectations, self._cover(frame, list(filter(None, expectations.values())))

    def _completed(self, frame: np.ndarray, begun: np.ndarray, covered: list[Face], step: Step) -> np.ndarray:
        """With the faces that were not expected, or made afresh if a sure one is not quite where it was covered."""
        left = []
        for track in step.tracks:
            if not (expected := same_face(track.face, covered)):
                left.append(track.face)
            elif track.sure and track.face.apart_from(expected) > NEAR_ENOUGH:
                return self._cover(frame, [each.face for each in step.tracks])
        return self._cover(frame, left, begun) if left else begun

    def _cover(self, frame: np.ndarray, faces: list[Face], begun: np.ndarray | None = None) -> np.ndarray:
        return self._protector.cover(frame, faces, [self._key] * len(faces), begun)

    def _doubt(self, step: Step, now: float) -> str | None:
        present = sum(track.sure for track in step.tracks)
        if now >= self._awaited_until:
            self._awaited = 0
        if step.lost:
            self._awaited = max(self._awaited, present - sum(track.sure for track in step.new) + len(step.lost))
            self._awaited_until = now + HOLD_SECONDS
        if present < self._awaited:
            return FACE_LOST
        return None if present or self._allow_no_face else NO_FACE
