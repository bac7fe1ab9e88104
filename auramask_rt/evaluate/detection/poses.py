"""Measures how often a detector finds a portrait's face once it is turned, cut, shrunk or partly hidden."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.alignment import resample, transform
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.face import Face, central_face
from auramask_rt.runtime.media.folders import photos_in
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.runtime.parallel import parallel_map
from auramask_rt.runtime.progress import tracked

# Landmarks that are further off than this share of the face's size put the change in the wrong place.
TOLERANCE = 0.12
SIDE = 256

Pose = Callable[[np.ndarray, Face], tuple[np.ndarray, Face]]


def _placed(
    image: np.ndarray, face: Face, degrees: float = 0, size: float = 128, at: tuple[float, float] = (0.5, 0.5)
) -> tuple[np.ndarray, Face]:
    matrix = cv2.getRotationMatrix2D(tuple(face.centre), degrees, size / face.size)
    matrix[:, 2] += np.multiply(at, SIDE) - transform(face.centre, matrix)
    return resample(image, matrix, (SIDE, SIDE)), face.transformed(matrix)


def _in_dark_glasses(image: np.ndarray, face: Face) -> tuple[np.ndarray, Face]:
    image, face = _placed(image, face)
    eyes = face.landmarks[:2].round().astype(int).tolist()
    for eye in eyes:
        cv2.ellipse(image, eye, (19, 14), 0, 0, 360, (20, 20, 20), cv2.FILLED)
    return cv2.line(image, eyes[0], eyes[1], (20, 20, 20), 4), face


def _in_the_dark(image: np.ndarray, face: Face) -> tuple[np.ndarray, Face]:
    image, face = _placed(image, face, size=64)
    return image // 16, face


def _faded(image: np.ndarray, face: Face) -> tuple[np.ndarray, Face]:
    image, face = _placed(image, face)
    return image // 10 + 115, face


POSES: dict[str, Pose] = {
    **{f"turned {degrees}": partial(_placed, degrees=degrees) for degrees in (0, 30, 45, 60, 90, 135, 180)},
    "left half out": partial(_placed, at=(0, 0.5)),
    "a third out at the top": partial(_placed, at=(0.5, 0.08)),
    "a third out at the bottom": partial(_placed, at=(0.5, 0.92)),
    "16 px": partial(_placed, size=16),
    "24 px": partial(_placed, size=24),
    "filling the frame": partial(_placed, size=SIDE),
    "larger than the frame": partial(_placed, size=1.4 * SIDE),
    "four stops darker": _in_the_dark,
    "a tenth of the contrast": _faded,
    "dark glasses": _in_dark_glasses,
}


def found_by_pose(detector: Detector, folder: Path) -> dict[str, float]:
    """Give, for each pose, the share of the portraits in `folder` whose face is a confident detection.

    Its landmarks must also lie where those of the plain portrait were moved to.
    """

    def found(path: Path) -> list[bool] | None:
        image = read_photo(path).pixels
        if not (face := central_face(detector(image), image.shape)):
            return None
        posed = (pose(image, face) for pose in POSES.values())
        return [any(_agrees(detector, each, expected) for each in detector(picture)) for picture, expected in posed]

    paths = photos_in([folder])
    if not (rows := list(filter(None, tracked(parallel_map(found, paths), "Posing portraits", len(paths))))):
        raise AurartError(f"{folder}: no photo there has a face in its middle")
    return dict(zip(POSES, np.mean(rows, axis=0).tolist(), strict=True))


def _agrees(detector: Detector, face: Face, expected: Face) -> bool:
    return detector.is_confident(face) and expected.landmark_distance(face) < TOLERANCE
