"""Changes the faces in a clip's frames, and checks some of them."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from auramask_rt.runtime.choices import Choices
from auramask_rt.runtime.choices.clip import FramePlan, follow_faces, plan_clip
from auramask_rt.runtime.choices.cover import draw_covers
from auramask_rt.runtime.defenses.keys import draw_key, key_source
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.media.clip import Clip
from auramask_rt.runtime.parallel import parallel_map
from auramask_rt.runtime.progress import tracked
from auramask_rt.runtime.protection.changer import Changer
from auramask_rt.runtime.results import FaceResult, Protected, box_of


def protect_frames(changer: Changer, checked_every: int, frames: Iterable[np.ndarray]) -> Iterator[Protected]:
    """Yield each frame with all its faces protected, and check one in `checked_every`."""
    _refuse_whole_frame(changer)
    owned = (frame.copy() for frame in frames)  # a reader may fill the same array again
    return _protect_planned(changer, follow_faces(changer.detector, owned), checked_every)


def clip_change(
    changer: Changer, clip: Clip, choices: Choices, checked_every: int
) -> Callable[[Iterable[np.ndarray]], Iterable[Protected]]:
    """Return the function that protects this clip's frames. With choices, the whole clip is searched first."""
    _refuse_whole_frame(changer)
    if not choices:
        return partial(protect_frames, changer, checked_every)
    searched = tracked((frame.pixels for frame in clip.frames()), f"Finding people in {clip.short_name}")
    plans = plan_clip(searched, choices, changer.detector, changer.verifier)
    return lambda frames: _protect_planned(changer, zip(frames, plans, strict=True), checked_every)


def _refuse_whole_frame(changer: Changer) -> None:
    if changer.whole_frame:
        raise AurartError("a whole frame is given for still photos only")


def _protect_planned(
    changer: Changer, planned: Iterable[tuple[np.ndarray, FramePlan]], checked_every: int
) -> Iterator[Protected]:
    def keyed() -> Iterator[tuple[np.ndarray, FramePlan, np.ndarray, bool]]:
        for number, (frame, plan) in enumerate(planned):
            # One key for the clip: changes that differed from frame to frame would cancel in an average.
            if not number:
                key = draw_key(key_source(changer.seed, frame))
            yield frame, plan, key, changer.verify and not number % checked_every

    return parallel_map(lambda work: _protected(changer, *work), keyed())


def _protected(changer: Changer, frame: np.ndarray, plan: FramePlan, key: np.ndarray, check: bool) -> Protected:
    changed = [each for each in plan.faces if each.action == "protect"]
    output = changer.change(
        frame, [each.face for each in changed], [key] * len(changed), changer.steps.video, in_clip=True
    )
    draw_covers(output, plan.covered)
    checked = [each for each in changed if each.confident and check]
    faces = [each.face for each in checked]
    similarities = dict(
        zip(checked, changer.similarities(output, faces, changer.identities(frame, faces)), strict=True)
    )
    results = [
        FaceResult(
            box=box_of(each.face),
            action=each.action,
            confident=each.confident,
            similarity=similarities.get(each),
            still_matches=changer.matches(similarities.get(each)),
            track=each.track,
        )
        for each in plan.faces
    ]
    return Protected.of(output, [each.face for each in plan.faces], results)
