"""Keeps hold of each face through the frames in which the detector misses it, and steadies its landmarks."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from auramask_rt.runtime.faces.detector import CANDIDATE_SCORE, Detector
from auramask_rt.runtime.faces.face import Face, same_face
from auramask_rt.runtime.faces.flow import moved
from auramask_rt.runtime.parallel import parallel_map

# For this many frames a face is followed by flow alone. Flow drifts, and a face that is gone leaves a wall to follow.
COASTING_FRAMES = 20
# A new face is followed back through this many frames, to where it was half hidden or half in the picture.
LOOK_BACK_FRAMES = 15
# A doubtful find is kept while it scores this much, so that a dim face is not covered in some frames only.
KEPT_SCORE = 0.5
# The detector's landmarks shiver and the flow's don't. The detector has this share at least, and all of it
# where the two are this many face sizes apart.
DETECTORS_SHARE, FAR_APART = 0.15, 0.12


@dataclass(frozen=True, eq=False)
class Track:
    face: Face
    sure: bool
    """Whether the detector has ever been sure of it."""
    unseen: int = 0


@dataclass
class Step:
    tracks: list[Track] = field(default_factory=list)
    new: list[Track] = field(default_factory=list)
    """Those that have just appeared, or just become sure."""
    lost: list[Track] = field(default_factory=list)
    """Sure faces of the frame before that could not be followed into this one."""
    disproved: list[Track] = field(default_factory=list)
    """Doubtful finds of the frame before that are still in view, and no longer pass for faces."""


class Tracker:
    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._tracks: list[Track] = []
        self._previous = np.empty(0)

    def expect(self, frame: np.ndarray) -> dict[Track, Face | None]:
        """Where the flow has taken each face in the next frame, in the order in which they claim what is found."""
        tracks = sorted(self._tracks, key=lambda track: (not track.sure, track.unseen))
        return {track: moved(track.face, self._previous, frame) for track in tracks}

    def step(self, frame: np.ndarray, expectations: dict[Track, Face | None], found: list[Face]) -> Step:
        """`found` is what the detector gave for `frame`, which must not be changed before the next step."""
        step, unclaimed = Step(), list(found)
        for track, expected in expectations.items():
            if seen := same_face(expected or track.face, unclaimed):
                unclaimed.remove(seen)
                step.tracks.append(Track(_steadied(expected, seen), track.sure or self._is_sure(seen)))
                if step.tracks[-1].sure and not track.sure:
                    step.new.append(step.tracks[-1])
            elif same_face(expected or track.face, [each.face for each in step.tracks]):
                continue  # two tracks have met on one face
            elif followed := self.sought(track, expected, frame):
                step.tracks.append(followed)
            elif track.sure:
                step.lost.append(track)
            elif expected:
                step.disproved.append(track)
        appeared = [Track(face, self._is_sure(face)) for face in unclaimed]
        step.tracks += appeared
        step.new += appeared
        self._tracks, self._previous = list(step.tracks), frame
        return step

    def sought(self, track: Track, expected: Face | None, frame: np.ndarray) -> Track | None:
        """A face that was not found, by a closer look where it should be, or else by its flow alone."""
        seen = self._detector.look_again(frame, expected or track.face)
        if expected is None:
            return Track(seen, track.sure) if track.sure and seen.score >= self._detector.min_score else None
        if seen.score >= (CANDIDATE_SCORE if track.sure else KEPT_SCORE):
            return Track(_steadied(expected, seen), track.sure)
        return Track(expected, True, track.unseen + 1) if track.sure and track.unseen < COASTING_FRAMES else None

    def _is_sure(self, face: Face) -> bool:
        return face.score >= self._detector.confident_score


def follow_faces(detector: Detector, frames: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, list[Track]]]:
    """Each frame with its faces, given `LOOK_BACK_FRAMES` late so that later frames can correct them."""
    tracker = Tracker(detector)
    waiting: deque[tuple[np.ndarray, list[Track]]] = deque()
    unsupported: list[Track] = []
    for frame, found in parallel_map(lambda frame: (frame, detector.in_frame(frame)), frames):
        step = tracker.step(frame, tracker.expect(frame), found)
        # What passes for a face in one frame, and in neither of its neighbours, would only flash a mark.
        for track in set(unsupported) & set(step.disproved):
            waiting[-1][1].remove(track)
        unsupported = [track for track in step.new if not _follow_back(tracker, track, frame, reversed(waiting))]
        waiting.append((frame, step.tracks))
        if len(waiting) > LOOK_BACK_FRAMES:
            yield waiting.popleft()
    yield from waiting


def _follow_back(
    tracker: Tracker, track: Track, frame: np.ndarray, earlier: Iterable[tuple[np.ndarray, list[Track]]]
) -> int:
    """Adds the face to the earlier frames that show it, and says how many do."""
    count = 0
    for before, tracks in earlier:
        expected, faces = moved(track.face, frame, before), [each.face for each in tracks]
        if known := same_face(expected or track.face, faces):
            if not track.sure or tracks[faces.index(known)].sure:
                return count + 1
            track = tracks[faces.index(known)] = Track(known, sure=True)
        elif followed := tracker.sought(track, expected, before):
            track = followed
            tracks.append(track)
        else:
            break
        frame, count = before, count + 1
    return count


def _steadied(expected: Face | None, seen: Face) -> Face:
    if expected is None:
        return seen
    share = min(DETECTORS_SHARE + (seen.apart_from(expected) / FAR_APART) ** 2, 1)
    return replace(seen, landmarks=expected.landmarks + share * (seen.landmarks - expected.landmarks))
