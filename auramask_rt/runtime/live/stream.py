"""Protects frames as they come. It fails closed: in any doubt it gives the last protected frame again."""

import time
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from auramask_rt.runtime.defenses.keys import draw_key, key_source
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.face import Face, same_face
from auramask_rt.runtime.faces.tracker import Predictions, Tracker, TrackUpdate
from auramask_rt.runtime.live.newest import newest
from auramask_rt.runtime.options import EFFORTS
from auramask_rt.runtime.protector import Protector, check_picture

HOLD_SECONDS = 1.0
BLANK_LEVEL = 64
# A share of a face's size. It is about one pixel of the network's crop, which is less than training jitters by.
NEAR_ENOUGH = 0.01
NO_FACE, FACE_LOST, STALLED = "no face found", "a face was lost", "waiting for the next frame"


@dataclass(frozen=True, eq=False)
class LiveFrame:
    """Holds one picture of a live stream, which is always safe to show."""

    image: np.ndarray
    faces: list[Face]
    """The confident faces in `image`."""
    captured: float
    """When the frame came in, by `time.monotonic`."""
    held: str | None = None
    """Why this is the last protected picture again, or a blank one before the first."""


class Live:
    """Protects one live stream, with one key for all its frames.

    Args:
        allow_no_face: let frames in which no face is found pass with the look alone, instead of holding the last one.
        hold_seconds: for how long the picture is held after a face is lost, before that face is taken to have left.
    """

    def __init__(
        self, protector: Protector, *, allow_no_face: bool = False, hold_seconds: float = HOLD_SECONDS
    ) -> None:
        if protector.whole_frame:
            raise AurartError("a whole frame is given for still photos only")
        self._protector, self._allow_no_face, self._hold_seconds = protector, allow_no_face, hold_seconds
        self._tracker = Tracker(protector.detector)
        self._frame_indices = count()
        self._key = np.empty(0)
        self._last: LiveFrame | None = None
        self._awaited, self._awaited_until = 0, 0.0

    def protect(self, frame: np.ndarray) -> LiveFrame:
        """Protect the stream's next RGB uint8 frame, and wait for the result."""
        return self._protect(time.monotonic(), check_picture(frame).copy())

    def run(self, frames: Iterable[np.ndarray]) -> Generator[LiveFrame, None, None]:
        """Protect `frames` as they come, and yield the results.

        Reading, protecting and the caller's own work overlap. A frame that would have to wait is dropped.
        """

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
                meanwhile = other_core.submit(self._render_predicted, frame)
                detections = self._protector.detector.detect_in_frame(frame, next(self._frame_indices))
            predictions, rendered, image = meanwhile.result()
            update = self._tracker.update(frame, predictions, detections)
            if not (held := self._reason_to_hold(update, captured)):
                image = self._completed(frame, image, rendered, update)
                self._last = LiveFrame(image, [track.face for track in update.tracks if track.confident], captured)
        except Exception as error:  # whatever failed, the call goes on and shows nothing raw
            held = f"protection failed: {str(error) or type(error).__name__}"
        return replace(self._last, captured=captured, held=held)

    def _render_predicted(self, frame: np.ndarray) -> tuple[Predictions, list[Face], np.ndarray]:
        """Render a lone face where it should be, while the detector searches the frame.

        Several faces wait for the search. They fill the cores anyway, and one wrong prediction would waste them all.
        """
        predictions = self._tracker.predict(frame)
        predicted = list(filter(None, predictions.values()))
        faces = predicted if len(predicted) == 1 else []
        return predictions, faces, self._render(frame, faces)

    def _completed(
        self, frame: np.ndarray, base_image: np.ndarray, rendered: list[Face], update: TrackUpdate
    ) -> np.ndarray:
        """Add the faces that were not rendered, or start again if a confident one is not where it was rendered."""
        left = []
        for track in update.tracks:
            if not (predicted := same_face(track.face, rendered)):
                left.append(track.face)
            elif track.confident and track.face.landmark_distance(predicted) > NEAR_ENOUGH:
                return self._render(frame, [each.face for each in update.tracks])
        return self._render(frame, left, base_image) if left else base_image

    def _render(self, frame: np.ndarray, faces: list[Face], base_image: np.ndarray | None = None) -> np.ndarray:
        keys, steps = [self._key] * len(faces), EFFORTS[self._protector.effort].live
        return self._protector.render(frame, faces, keys, steps=steps, base_image=base_image, in_clip=True)

    def _reason_to_hold(self, update: TrackUpdate, now: float) -> str | None:
        present = sum(track.confident for track in update.tracks)
        if now >= self._awaited_until:
            self._awaited = 0
        if update.lost:
            self._awaited = max(
                self._awaited, present - sum(track.confident for track in update.new) + len(update.lost)
            )
            self._awaited_until = now + self._hold_seconds
        if present < self._awaited:
            return FACE_LOST
        return None if present or self._allow_no_face else NO_FACE
