"""Works out what to do with each face in each frame of a clip.

Someone may be recognised only late, or in a few frames. So the whole clip is searched first, and hiding then spreads
from each match along the face's track, both ways, and across the gaps in it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress, count, groupby, pairwise

import numpy as np

from auramask_rt.runtime.choices import Action, Choices
from auramask_rt.runtime.choices.people import Person, similarities, strong_matches, weak_matches
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.face import SAME_FACE_OVERLAP, Face, overlaps
from auramask_rt.runtime.faces.tracker import track_faces
from auramask_rt.runtime.faces.verifier import Verifier
from auramask_rt.runtime.parallel import parallel_map

MAX_GAP_FRAMES = 60
"""A face that is found again within this many frames, about where it was lost, continues its track."""
HELD_FRAMES = 12
"""A cover is held for this many frames before its track begins and after it ends."""


@dataclass(eq=False)
class TrackedFace:
    """One face in one frame."""

    face: Face
    confident: bool
    track: int
    """The number that this face has in every frame."""
    frame: int
    action: Action = "protect"


@dataclass
class FramePlan:
    """The faces of one frame, and where it gets covers."""

    faces: list[TrackedFace]
    covered: list[Face] = field(default_factory=list)


def follow_faces(detector: Detector, frames: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, FramePlan]]:
    """Yield each frame with its faces, all to be protected, and numbered by their tracks."""
    numbers, latest = count(), dict[int, TrackedFace]()
    for frame, (pixels, tracks) in enumerate(track_faces(detector, frames)):
        latest = {number: each for number, each in latest.items() if frame - each.frame <= MAX_GAP_FRAMES}
        # The frame before has first claim, and then the nearest.
        pairs = sorted(
            (frame - last.frame, distance, at, number)
            for at, track in enumerate(tracks)
            for number, last in latest.items()
            if (distance := _distance(track.face, last.face)) < 1
        )
        claimed: dict[int, int] = {}
        for *_, at, number in pairs:
            if at not in claimed and number not in claimed.values():
                claimed[at] = number
        faces = [
            TrackedFace(track.face, track.confident, claimed[at] if at in claimed else next(numbers), frame)
            for at, track in enumerate(tracks)
        ]
        latest |= {each.track: each for each in faces}
        yield pixels, FramePlan(faces)


def _distance(face: Face, other: Face) -> float:
    """In face sizes. Plain numbers, since a crowd has many pairs."""
    (left, top, right, bottom), (left2, top2, right2, bottom2) = face.box.tolist(), other.box.tolist()
    moved = max(abs(left - left2), abs(top - top2), abs(right - right2), abs(bottom - bottom2))
    return moved / max(right - left, bottom - top, right2 - left2, bottom2 - top2)


def plan_clip(
    frames: Iterable[np.ndarray], choices: Choices, detector: Detector, verifier: Verifier
) -> list[FramePlan]:
    """Search a whole clip, and return what to do in each of its frames."""

    def embedded(work: tuple[np.ndarray, FramePlan]) -> tuple[FramePlan, list[np.ndarray]]:
        return work[1], [verifier.identity(work[0], each.face) for each in work[1].faces]

    plans, identities, tracks = [], {}, defaultdict(list)
    for plan, embeddings in parallel_map(embedded, follow_faces(detector, frames)):
        plans.append(plan)
        for each, identity in zip(plan.faces, embeddings, strict=True):
            identities[each] = identity
            tracks[each.track].append(each)
    people = _people(choices, plans, identities)
    weak, strong = set[TrackedFace](), set[TrackedFace]()
    for plan in plans:
        embeddings = [identities[each] for each in plan.faces]
        weak.update(compress(plan.faces, weak_matches(embeddings, people["hide"], verifier.threshold)))
        is_strong = strong_matches(embeddings, people["leave"], verifier.threshold)
        is_strong &= ~weak_matches(embeddings, people["protect"], verifier.threshold)
        strong.update(compress(plan.faces, is_strong))
    for track in tracks.values():
        cosines = similarities([identities[each] for each in track], people["leave"])
        _leave_along(track, cosines.max(axis=1, initial=-1) > verifier.threshold, strong)
    _spread_hiding(weak, strong, plans, tracks.values())
    for track in tracks.values():
        _add_covers(track, plans)
    return plans


def _people(
    choices: Choices, plans: list[FramePlan], identities: dict[TrackedFace, np.ndarray]
) -> dict[Action, list[Person]]:
    """A choice by place picks the person who is there."""
    people: dict[Action, list[Person]] = {"hide": [*choices.hide], "protect": [], "leave": [*choices.leave]}
    for choice in choices.faces:
        if choice.frame is None or choice.frame >= len(plans):
            raise AurartError(f"a choice for a face in this clip needs its frame, from 0 to {len(plans) - 1}")
        if choice.redo:
            raise AurartError("a clip has one key for all its faces, so one face can't be redone; change the seed")
        faces = plans[choice.frame].faces
        if (at := choice.pick([each.face for each in faces])) is None:
            raise AurartError(f"no face was found at {choice.box} in frame {choice.frame}, and a clip can't get more")
        people[choice.action].append(Person(identities[faces[at]]))
    return people


def _leave_along(track: list[TrackedFace], matches: np.ndarray, strong: set[TrackedFace]) -> None:
    """From a strong match a face is left for as long as it goes on matching, or its change would flicker."""
    for is_match, pairs in groupby(zip(matches, track, strict=True), key=lambda pair: pair[0]):
        run = [each for _, each in pairs]
        if is_match and strong.intersection(run):
            for each in run:
                each.action = "leave"


def _spread_hiding(
    weak: set[TrackedFace], strong: set[TrackedFace], plans: list[FramePlan], tracks: Iterable[list[TrackedFace]]
) -> None:
    """Tracks can swap where two faces cross, so hiding takes both. It stops only at someone who is surely left."""
    neighbours = defaultdict(list)
    for before, after in (pair for track in tracks for pair in pairwise(track)):
        neighbours[before].append(after)
        neighbours[after].append(before)
    waiting = list(weak)
    while waiting:
        if (current := waiting.pop()).action == "hide":
            continue
        current.action = "hide"
        near = [each for plan in plans[max(current.frame - 1, 0) : current.frame + 2] for each in plan.faces]
        shares = overlaps(current.face.box[None], np.array([each.face.box for each in near]))[0]
        touching = list(compress(near, shares >= SAME_FACE_OVERLAP))
        waiting += [each for each in neighbours[current] + touching if each not in strong]


def _add_covers(track: Sequence[TrackedFace], plans: list[FramePlan]) -> None:
    for each in track:
        plans[each.frame].covered += [each.face] if each.action == "hide" else []
    first, last = track[0], track[-1]
    for end, held in (
        (first, plans[max(first.frame - HELD_FRAMES, 0) : first.frame]),
        (last, plans[last.frame + 1 : last.frame + 1 + HELD_FRAMES]),
    ):
        for plan in held if end.action == "hide" else ():
            plan.covered.append(end.face)
    for before, after in pairwise(track):
        # In a gap the face may be at either end, or on its way.
        for frame in range(before.frame + 1, after.frame) if "hide" in (before.action, after.action) else ():
            shift = (after.face.centre - before.face.centre) * (frame - before.frame) / (after.frame - before.frame)
            plans[frame].covered += [before.face, before.face.transformed(np.c_[np.eye(2), shift]), after.face]
