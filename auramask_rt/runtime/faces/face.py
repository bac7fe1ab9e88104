"""A detected face, and how to tell whether two detections are of one face."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from auramask_rt.runtime.faces.alignment import scale_of, transform

SAME_FACE_OVERLAP = 0.3


@dataclass(frozen=True, eq=False)
class Face:
    """Holds one detection, in the pixels of its picture."""

    box: np.ndarray
    """Left, top, right, bottom."""
    landmarks: np.ndarray
    """5x2: eyes, nose tip, mouth corners."""
    score: float
    """How confident the detector is, from 0 to 1."""

    @property
    def centre(self) -> np.ndarray:
        """Give the centre of the box."""
        return (self.box[:2] + self.box[2:]) / 2

    @property
    def size(self) -> float:
        """Give the longer side of the box."""
        return float(max(self.box[2:] - self.box[:2]))

    @property
    def roll(self) -> float:
        """Give the degrees by which the face is turned anticlockwise from upright, from -180 to 180."""
        across, down = self.landmarks[3:].mean(axis=0) - self.landmarks[:2].mean(axis=0)
        return float(np.degrees(np.arctan2(across, down)))

    def landmark_distance(self, other: "Face") -> float:
        """Give the mean distance between the two faces' landmarks, as a share of this face's size."""
        return float(np.hypot(*(self.landmarks - other.landmarks).T).mean() / self.size)

    def transformed(self, matrix: np.ndarray) -> "Face":
        """Apply a 2x3 `matrix` that rotates, scales and shifts. The box stays upright."""
        centre, reach = transform(self.centre, matrix), (self.box[2:] - self.centre) * scale_of(matrix)
        return Face(np.concatenate([centre - reach, centre + reach]), transform(self.landmarks, matrix), self.score)


def overlaps(boxes: Any, others: Any) -> Any:
    """Give the intersection over union of every box with every other. Both are Nx4 arrays or tensors."""
    (left, top, right, bottom), theirs = boxes.T[..., None], others.T
    across = np.minimum(right, theirs[2]) - np.maximum(left, theirs[0])
    down = np.minimum(bottom, theirs[3]) - np.maximum(top, theirs[1])
    shared = np.maximum(across, 0) * np.maximum(down, 0)
    areas = (right - left) * (bottom - top) + (theirs[2] - theirs[0]) * (theirs[3] - theirs[1])
    return shared / np.maximum(areas - shared, 1e-9)


def same_face(face: Face, others: list[Face]) -> Face | None:
    """Pick the one of `others` that overlaps `face` most, if that is enough for them to be one face."""
    if not others:
        return None
    overlap = overlaps(face.box[None], np.array([other.box for other in others]))[0]
    return others[overlap.argmax()] if overlap.max() >= SAME_FACE_OVERLAP else None


def central_face(faces: list[Face], shape: tuple[int, ...]) -> Face | None:
    """Pick the subject of a portrait: of the faces that cover the picture's centre, the most confident."""
    centre = np.array([shape[1], shape[0]]) / 2
    covering = [face for face in faces if (face.box[:2] <= centre).all() and (centre <= face.box[2:]).all()]
    return max(covering, key=lambda face: face.score, default=None)
