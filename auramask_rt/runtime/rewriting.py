"""Takes an animation or a video through a protector, and tallies how its frames fared."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

import numpy as np

from auramask_rt.runtime.errors import NoFaceError
from auramask_rt.runtime.faces.face import Face
from auramask_rt.runtime.media.clip import Clip, Target
from auramask_rt.runtime.results import FileResult, Protected


def rewrite_clip(
    clip: Clip, protect: Callable[[Iterable[np.ndarray]], Iterable[Protected]], target: Target, *, allow_no_face: bool
) -> FileResult:
    """Write a copy of `clip` whose frames went through `protect`."""
    most: list[Face] = []
    has_face: list[bool] = []
    matches: list[bool] = []

    def change(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        nonlocal most
        for result in protect(frames):
            most = max(most, result.faces, key=len)
            has_face.append(bool(result.faces))
            if result.similarities:
                matches.append(bool(result.matching))
            yield result.image
        if not most and not allow_no_face:
            raise NoFaceError(f"{clip.name}: no face found")

    spans = clip.rewrite(change, target)
    runs = (list(run) for found, run in groupby(range(len(spans)), has_face.__getitem__) if not found)
    return FileResult(
        faces=most,
        frames=len(spans),
        checked_frames=len(matches),
        matching_frames=sum(matches),
        stretches_without_face=[(spans[run[0]].start, spans[run[-1]].end) for run in runs],
    )
