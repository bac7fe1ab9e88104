"""Aligned crops. Training, the runtime and the judges all cut faces through this module."""

from dataclasses import dataclass

import cv2
import numpy as np

from auramask_rt.runtime.models.metadata import CROP_SIZE

# ArcFace's five points for a 112 px face: eyes, nose tip, mouth corners, each pair left to right in the picture.
FACE_SIZE = 112
FACE_TEMPLATE = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)
CROP_TEMPLATE = FACE_TEMPLATE + (CROP_SIZE - FACE_SIZE) / 2
# The inner face, from the forehead to the chin, is what the bundled recogniser sees and what a face defense changes.
INNER_SIZE, INNER_LEFT, INNER_TOP = 96, 16, 24
INNER_ROWS, INNER_COLUMNS = slice(INNER_TOP, INNER_TOP + INNER_SIZE), slice(INNER_LEFT, INNER_LEFT + INNER_SIZE)
INNER_TEMPLATE = CROP_TEMPLATE - (INNER_LEFT, INNER_TOP)


def fit_similarity(points: np.ndarray, template: np.ndarray) -> np.ndarray:
    """The 2x3 rotation, scale and shift that takes `points` nearest to `template`."""
    source, target = points @ [1, 1j], template @ [1, 1j]
    centred = source - source.mean()
    turn = np.vdot(centred, target) / np.vdot(centred, centred)
    shift = target.mean() - turn * source.mean()
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


def transform(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Send points, with x and y on their last axis, through a 2x3 matrix."""
    return points @ matrix[:, :2].T + matrix[:, 2]


def shifted(matrix: np.ndarray, corner: tuple[int, int]) -> np.ndarray:
    """Return `matrix` for the part of its picture that begins at `corner` (left, top)."""
    return _after_shrinking(matrix, 1, corner)


def scale_of(matrix: np.ndarray) -> float:
    """Return how much a rotation, scale and shift enlarges."""
    return float(np.hypot(*matrix[0, :2]))


def footprint(matrix: np.ndarray, size: tuple[int, int], shape: tuple[int, ...]) -> tuple[int, int, int, int]:
    """Left, top, right and bottom of the part of a picture of `shape` that `matrix` takes to a crop of `size`."""
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * np.add(size, 1) - 1
    corners = transform(corners, cv2.invertAffineTransform(matrix))
    limit = np.array([shape[1], shape[0]])
    low = np.clip(np.floor(corners.min(axis=0)), 0, limit - 1)
    high = np.clip(np.ceil(corners.max(axis=0)) + 1, low + 1, limit)
    return int(low[0]), int(low[1]), int(high[0]), int(high[1])


def shrink_of(matrix: np.ndarray) -> int:
    """The side of the squares that are averaged before a picture goes through `matrix`."""
    return int(1 / scale_of(matrix) + 1 / 3)


def shrunk(image: np.ndarray, shrink: int) -> np.ndarray:
    """Average each square of `shrink` pixels a side into one pixel."""
    height, width = image.shape[0] // shrink, image.shape[1] // shrink
    return cv2.resize(image[: shrink * height, : shrink * width], (width, height), interpolation=cv2.INTER_AREA)


def resample(
    image: np.ndarray, matrix: np.ndarray, size: tuple[int, int], border: int = cv2.BORDER_REPLICATE
) -> np.ndarray:
    """`cv2.warpAffine` to `size` (width, height), without its aliasing when it shrinks."""
    while 1 < (shrink := shrink_of(matrix)) <= min(image.shape[:2]):
        # OpenCV halves ten times as fast. But halving in place of a third blurs a crop, and that weakens a defense.
        shrink = 2 if shrink > 3 else shrink
        left, top, right, bottom = footprint(matrix, size, image.shape)
        left, top = min(left, image.shape[1] - shrink), min(top, image.shape[0] - shrink)
        image = shrunk(image[top : max(bottom, top + shrink), left : max(right, left + shrink)], shrink)
        matrix = _after_shrinking(matrix, shrink, (left, top))
    return cv2.warpAffine(image, matrix, size, flags=cv2.INTER_LINEAR, borderMode=border)


def resample_pyramid(pyramid: list[np.ndarray], matrix: np.ndarray, size: tuple[int, int], border: int) -> np.ndarray:
    """Resample the first picture of `pyramid`, in which each further one is half the last, through the best level."""
    if len(pyramid) > 1 and shrink_of(matrix) > 1:
        return resample_pyramid(pyramid[1:], _after_shrinking(matrix, 2, (0, 0)), size, border)
    return resample(pyramid[0], matrix, size, border)


def _after_shrinking(matrix: np.ndarray, shrink: int, corner: tuple[int, int]) -> np.ndarray:
    left, top = np.add(corner, (shrink - 1) / 2)
    return matrix @ [[shrink, 0, left], [0, shrink, top], [0, 0, 1]]


@dataclass(frozen=True, eq=False)
class AlignedCrop:
    """A face that was cut out upright and at a set size."""

    pixels: np.ndarray
    matrix: np.ndarray
    """From the picture to `pixels`."""


def crop_face(image: np.ndarray, landmarks: np.ndarray, template: np.ndarray, crop: tuple[int, int]) -> AlignedCrop:
    """Cut out a picture of size `crop` (height, width) in which `landmarks` lie on `template`."""
    matrix = fit_similarity(landmarks, template)
    return AlignedCrop(resample(image, matrix, crop[::-1]), matrix)
