"""Takes an animation or a video through a protector, and tallies how its frames and its faces fared."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np

from auramask_rt.runtime.choices import Action, safest
from auramask_rt.runtime.errors import NoFaceError
from auramask_rt.runtime.faces.face import Face
from auramask_rt.runtime.media.clip import Clip, Span, Target
from auramask_rt.runtime.results import FaceResult, FileResult, Protected


@dataclass
class _Track:
    """Sums up one face over the frames that show it."""

    first: int
    last: int
    best: FaceResult
    """The face where it is largest, which is the best place to pick it by."""
    actions: Counter[Action] = field(default_factory=Counter)
    worst: FaceResult | None = None
    """The checked face that is most like its original."""

    def add(self, result: FaceResult, frame: int) -> None:
        self.last = frame
        self.actions[result.action] += 1
        if (result.confident, _area(result)) >= (self.best.confident, _area(self.best)):
            self.best = replace(result, frame=frame)
        if result.similarity is not None and (not self.worst or result.similarity > (self.worst.similarity or 0)):
            self.worst = result

    def result(self, spans: Sequence[Span]) -> FaceResult:
        most = max(self.actions.values())
        return replace(
            self.best,
            action=safest([action for action, frames in self.actions.items() if frames == most]),
            similarity=self.worst.similarity if self.worst else None,
            still_matches=bool(self.worst and self.worst.still_matches),
            start=spans[self.first].start,
            end=spans[self.last].end,
            frames=dict(self.actions),
        )


def _area(result: FaceResult) -> float:
    left, top, right, bottom = result.box
    return (right - left) * (bottom - top)


def rewrite_clip(
    clip: Clip, protect: Callable[[Iterable[np.ndarray]], Iterable[Protected]], target: Target, *, allow_no_face: bool
) -> FileResult:
    """Write a copy of `clip` whose frames went through `protect`."""
    most: list[Face] = []
    has_face: list[bool] = []
    matches: list[bool] = []
    tracks: dict[int | None, _Track] = {}

    def change(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        nonlocal most
        for frame, result in enumerate(protect(frames)):
            most = max(most, result.faces, key=len)
            has_face.append(any(each.confident for each in result.face_results))
            if result.similarities:
                matches.append(bool(result.matching))
            for each in result.face_results:
                tracks.setdefault(each.track, _Track(frame, frame, each)).add(each, frame)
            yield result.image
        if not any(has_face) and not allow_no_face:
            raise NoFaceError(f"{clip.name}: no face found")

    spans = clip.rewrite(change, target)
    runs = (list(run) for found, run in groupby(range(len(spans)), has_face.__getitem__) if not found)
    return FileResult(
        faces=most,
        frames=len(spans),
        checked_frames=len(matches),
        matching_frames=sum(matches),
        stretches_without_face=[(spans[run[0]].start, spans[run[-1]].end) for run in runs],
        face_results=[track.result(spans) for track in tracks.values()],
    )
