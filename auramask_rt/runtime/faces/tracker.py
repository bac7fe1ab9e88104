"""Tracks each face through the frames in which the detector misses it, and smooths its landmarks."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.face import Face, same_face
from auramask_rt.runtime.faces.optical_flow import follow_flow
from auramask_rt.runtime.parallel import parallel_map

LOST_TRACK_FRAMES = 20
LOOK_BACK_FRAMES = 15
# A face of this share of the frame's shorter side is tracked from its first detection, however tentative that is.
PROMINENT_SHARE = 0.25
# The detector's landmarks jitter and the flow's don't. The detector has this share at least, and all of it
# where the two are this many face sizes apart.
DETECTORS_SHARE, FAR_APART = 0.15, 0.12


@dataclass(frozen=True, eq=False)
class Track:
    """Holds one face as it is in one frame."""

    face: Face
    confident: bool
    """Whether the face has been a confident detection in any frame. Otherwise the track is tentative."""
    missed_frames: int = 0
    """For how many frames in a row it has been followed by optical flow alone."""


@dataclass
class TrackUpdate:
    """Says what became of the tracks in one frame."""

    tracks: list[Track] = field(default_factory=list)
    """Every track of this frame."""
    new: list[Track] = field(default_factory=list)
    """Those that have just appeared, or just become confident."""
    lost: list[Track] = field(default_factory=list)
    """Confident tracks of the frame before that could not be followed into this one."""
    rejected: list[Track] = field(default_factory=list)
    """Tentative tracks of the frame before that are still in view, and no longer pass for faces."""


Predictions = dict[Track, Face | None]
"""Where each track's face should be in the next frame, or None where the flow can't follow it."""


class Tracker:
    """Follows faces from frame to frame. Call `predict` and then `update` for each frame.

    Args:
        lost_track_frames: for how many frames a confident face is followed by optical flow alone. Flow drifts, and
            a face that is gone leaves a wall to follow.
    """

    def __init__(self, detector: Detector, lost_track_frames: int = LOST_TRACK_FRAMES) -> None:
        self._detector, self._lost_track_frames = detector, lost_track_frames
        self._tracks: list[Track] = []
        self._previous = np.empty(0)

    def predict(self, frame: np.ndarray) -> Predictions:
        """Follow each face into the next `frame` by optical flow. Earlier entries get first claim on detections."""
        tracks = sorted(self._tracks, key=lambda track: (not track.confident, track.missed_frames))
        return {track: follow_flow(track.face, self._previous, frame) for track in tracks}

    def update(self, frame: np.ndarray, predictions: Predictions, detections: list[Face]) -> TrackUpdate:
        """Match `predictions` to the `detections` of `frame`, which must not be changed before the next update."""
        update, unclaimed = TrackUpdate(), list(detections)
        for track, predicted in predictions.items():
            if seen := same_face(predicted or track.face, unclaimed):
                unclaimed.remove(seen)
                confident = track.confident or self._detector.is_confident(seen)
                update.tracks.append(replace(self._continued(track, predicted, seen), confident=confident))
                if confident and not track.confident:
                    update.new.append(update.tracks[-1])
            elif same_face(predicted or track.face, [each.face for each in update.tracks]):
                continue  # two tracks have met on one face
            elif recovered := self.recover(track, predicted, frame):
                update.tracks.append(recovered)
            elif track.confident:
                update.lost.append(track)
            elif predicted:
                update.rejected.append(track)
        appeared = [Track(face, self._detector.is_confident(face)) for face in unclaimed if self._starts(face, frame)]
        # An ear or a cheek of a face that is being tracked passes for a face itself, and would be changed twice.
        everything = update.tracks + appeared
        parts = [track for track in everything if not track.confident and _lies_in_any(track, everything)]
        update.tracks = [track for track in everything if track not in parts]
        update.new += [track for track in appeared if track not in parts]
        self._tracks, self._previous = list(update.tracks), frame
        return update

    def recover(self, track: Track, predicted: Face | None, frame: np.ndarray) -> Track | None:
        """Continue a track that has no detection in `frame`: by refinement where it should be, or else by flow."""
        seen, settings = self._detector.refine(frame, predicted or track.face), self._detector.settings
        if predicted is None:
            return Track(seen, True) if track.confident and seen.score >= settings.tentative_score else None
        if seen.score >= settings.tracking_score:
            return self._continued(track, predicted, seen)
        if track.confident and track.missed_frames < self._lost_track_frames:
            return Track(predicted, True, track.missed_frames + 1)
        return None

    def _continued(self, track: Track, predicted: Face | None, seen: Face) -> Track:
        # A weak view that contradicts the flow is usually wrong, as frontal landmarks on a blurred profile are.
        is_weak = seen.score < min(track.face.score, self._detector.confident_score)
        may_coast = track.missed_frames < self._lost_track_frames
        if predicted and is_weak and may_coast and seen.landmark_distance(predicted) > FAR_APART:
            return Track(predicted, track.confident, track.missed_frames + 1)
        return Track(_smoothed(predicted, seen), track.confident)

    def _starts(self, face: Face, frame: np.ndarray) -> bool:
        least = min(self._detector.settings.new_track_score, self._detector.confident_score)
        return face.score >= least or face.size >= PROMINENT_SHARE * min(frame.shape[:2])


def track_faces(
    detector: Detector, frames: Iterable[np.ndarray], look_back_frames: int = LOOK_BACK_FRAMES
) -> Iterator[tuple[np.ndarray, list[Track]]]:
    """Yield each frame of a clip with its tracks, late enough for later frames to correct them.

    Args:
        look_back_frames: through how many frames a new face is followed back, to where it was half hidden or half
            in the picture. At least 1.
    """
    tracker = Tracker(detector)
    waiting: deque[tuple[np.ndarray, list[Track]]] = deque()
    unsupported: list[Track] = []

    def detected(numbered: tuple[int, np.ndarray]) -> tuple[np.ndarray, list[Face]]:
        index, frame = numbered
        return frame, detector.detect_in_frame(frame, index)

    for frame, detections in parallel_map(detected, enumerate(frames)):
        update = tracker.update(frame, tracker.predict(frame), detections)
        # What passes for a face in one frame, and in neither of its neighbours, would only flash a mark.
        for track in set(unsupported) & set(update.rejected):
            waiting[-1][1].remove(track)
        unsupported = [track for track in update.new if not _follow_back(tracker, track, frame, reversed(waiting))]
        waiting.append((frame, update.tracks))
        if len(waiting) > look_back_frames:
            yield waiting.popleft()
    yield from waiting


def _follow_back(
    tracker: Tracker, track: Track, frame: np.ndarray, earlier: Iterable[tuple[np.ndarray, list[Track]]]
) -> int:
    """Adds the face to the earlier frames that show it, and says how many do."""
    count = 0
    for before, tracks in earlier:
        predicted, faces = follow_flow(track.face, frame, before), [each.face for each in tracks]
        if known := same_face(predicted or track.face, faces):
            if not track.confident or tracks[faces.index(known)].confident:
                return count + 1
            track = tracks[faces.index(known)] = Track(known, confident=True)
        elif recovered := tracker.recover(track, predicted, before):
            track = recovered
            tracks.append(track)
        else:
            break
        frame, count = before, count + 1
    return count


def _lies_in_any(track: Track, tracks: list[Track]) -> bool:
    face = track.face
    larger = np.array([each.face.box for each in tracks if each.face.size > face.size]).reshape(-1, 4)
    return bool(((larger[:, :2] < face.centre) & (face.centre < larger[:, 2:])).all(axis=1).any())


def _smoothed(predicted: Face | None, seen: Face) -> Face:
    if predicted is None:
        return seen
    share = min(DETECTORS_SHARE + (seen.landmark_distance(predicted) / FAR_APART) ** 2, 1)
    return replace(seen, landmarks=predicted.landmarks + share * (seen.landmarks - predicted.landmarks))
