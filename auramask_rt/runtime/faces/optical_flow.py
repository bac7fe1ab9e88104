"""Follows a face from one frame to the next by optical flow. It needs no detector."""

import cv2
import numpy as np

from auramask_rt.runtime.faces.alignment import fit_similarity, resample, transform
from auramask_rt.runtime.faces.face import Face

# The flow is taken in a window around the face, which is scaled to one size whatever the frame's.
FACE, WINDOW = 48, 128
GRID = (WINDOW / 2 + FACE * np.mgrid[-0.32:0.32:5j, -0.32:0.32:5j].reshape(2, -1).T).astype(np.float32)
# A point counts if following it back ends this near to where it began, and its surroundings differ by less than this.
ROUND_TRIP_PIXELS, UNLIKE_LEVELS = 1.0, 25


def follow_flow(face: Face, before: np.ndarray, after: np.ndarray) -> Face | None:
    """Move `face` from the frame `before` to `after`. Give None where it can't be followed, as across a cut."""
    zoom = FACE / face.size
    to_window = np.column_stack([np.eye(2) * zoom, WINDOW / 2 - face.centre * zoom])
    first, second = (
        cv2.cvtColor(resample(frame, to_window, (WINDOW, WINDOW)), cv2.COLOR_RGB2GRAY) for frame in (before, after)
    )
    ends, found, unlike = _flow(first, second, GRID)
    returns, found_back, _ = _flow(second, first, ends)
    good = found & found_back & (unlike < UNLIKE_LEVELS) & (np.hypot(*(returns - GRID).T) < ROUND_TRIP_PIXELS)
    if good.mean() < 0.5:
        return None
    to_frame = cv2.invertAffineTransform(to_window)
    return face.transformed(fit_similarity(transform(GRID[good], to_frame), transform(ends[good], to_frame)))


def _flow(first: np.ndarray, second: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    ends, found, unlike = cv2.calcOpticalFlowPyrLK(first, second, points, points.copy(), winSize=(13, 13), maxLevel=2)
    return ends, found.ravel() > 0, unlike.ravel()
