"""Finds the faces in a picture, from a close-up to a crowd."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from auramask_rt.runtime.align import resample
from auramask_rt.runtime.yunet import YuNetLike, download_yunet

BUNDLED_DETECTOR = Path(__file__).parent / "bundled" / "detector.onnx"
MIN_SCORE = 0.65
# The bundled detector gives nearly every real face this much, and few of its false finds.
BUNDLED_SURE_SCORE = 0.9
# What scores this much gets a second look.
CANDIDATE_SCORE = 0.3

# The network sees the picture at halving sizes, so it only has to know faces up to this size.
LARGEST_FACE = 112
# Above this many pixels the search starts at half size, which still shows it a face of 24 px.
FULL_SIZE_PIXELS = 2_500_000
# A guess smaller than this is left to the size before, which showed the same place in more detail.
SMALLEST_WHEN_HALVED = 20
SAME_FACE_OVERLAP = 0.3
SECOND_LOOK_FACE, SECOND_LOOK_SIDE, SECOND_LOOK_COLUMNS = 56, 96, 6


@dataclass(frozen=True, eq=False)
class Face:
    box: np.ndarray
    """Left, top, right, bottom."""
    landmarks: np.ndarray
    """5x2: eyes, nose tip, mouth corners."""
    score: float


def overlaps(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Intersection over union of every box with every other."""
    low = np.maximum(boxes[:, None, :2], others[:, :2])
    high = np.minimum(boxes[:, None, 2:], others[:, 2:])
    shared = np.clip(high - low, 0, None).prod(axis=2)
    areas = [(each[:, 2:] - each[:, :2]).prod(axis=1) for each in (boxes, others)]
    return shared / np.maximum(areas[0][:, None] + areas[1] - shared, 1e-9)


def central_face(faces: list[Face], shape: tuple[int, ...]) -> Face | None:
    """The subject of a portrait: of the faces that cover the picture's centre, the surest."""
    centre = np.array([shape[1], shape[0]]) / 2
    covering = [face for face in faces if (face.box[:2] <= centre).all() and (centre <= face.box[2:]).all()]
    return max(covering, key=lambda face: face.score, default=None)


class Detector:
    """`source` is an ONNX file, `"yunet"` for YuNet from its makers' Hugging Face repo, or None for the bundled one."""

    def __init__(self, source: str | Path | None = None, min_score: float = MIN_SCORE) -> None:
        self.path = download_yunet() if source == "yunet" else Path(source or BUNDLED_DETECTOR)
        self.min_score = min_score
        self.sure_score = min_score if source else BUNDLED_SURE_SCORE
        self._network = YuNetLike(self.path)

    def __call__(self, image: np.ndarray) -> list[Face]:
        """The faces in an RGB uint8 picture, surest first."""
        found: list[tuple[np.ndarray, ...]] = []
        for scale, level in _pyramid(image):
            scores, points = self._network(level, CANDIDATE_SCORE)
            sizes = (points[:, 1] - points[:, 0]).max(axis=1)
            kept = sizes >= (SMALLEST_WHEN_HALVED if found else 0)
            # A face that was large where it was seen has the more exact landmarks.
            weights = scores**4 * np.minimum(sizes, LARGEST_FACE / 2) ** 2
            found.append((scores[kept], weights[kept], (points[kept] + 0.5) * scale - 0.5))
        candidates = _merge(*(np.concatenate(column) for column in zip(*found, strict=True)))
        faces = []
        for start in range(0, len(candidates), SECOND_LOOK_COLUMNS**2):
            faces += self._look_again(image, candidates[start : start + SECOND_LOOK_COLUMNS**2])
        return _without_parts(sorted((f for f in faces if f.score >= self.min_score), key=lambda face: -face.score))

    def _look_again(self, image: np.ndarray, faces: list[Face]) -> list[Face]:
        """Average each score with that of the face upright, mirrored and at a good size. Few false finds pass twice."""
        side, columns = SECOND_LOOK_SIDE, min(len(faces), SECOND_LOOK_COLUMNS)
        sheet = np.zeros((-(-len(faces) // columns) * side, columns * side, 3), np.uint8)
        expected = []
        for index, face in enumerate(faces):
            centre, sides = (face.box[:2] + face.box[2:]) / 2, face.box[2:] - face.box[:2]
            zoom = min(SECOND_LOOK_FACE / sides.max(), 2)
            across, down = face.landmarks[3:].mean(axis=0) - face.landmarks[:2].mean(axis=0)
            matrix = cv2.getRotationMatrix2D(tuple(centre), -np.degrees(np.arctan2(across, down)), zoom)
            matrix[:, 2] += (side - 1) / 2 - centre
            top, left = np.multiply(divmod(index, columns), side)
            view = resample(image, matrix, (side, side), cv2.BORDER_CONSTANT)
            sheet[top : top + side, left : left + side] = cv2.flip(view, 1)
            expected.append(np.add([left, top], side / 2) + np.outer([-0.5, 0.5], sides * zoom))
        scores, points = self._network(sheet, min_score=0.05)
        agrees = overlaps(np.reshape(expected, (-1, 4)), points[:, :2].reshape(-1, 4)) > 0.4
        seconds = (scores * agrees).max(axis=1, initial=0)
        return [
            replace(face, score=float(face.score + second) / 2) for face, second in zip(faces, seconds, strict=True)
        ]


def _without_parts(faces: list[Face]) -> list[Face]:
    """An eye in a close-up can pass for a small face, and would be changed twice. `faces` come surest first."""
    kept: list[Face] = []
    features = np.empty((0, 2))
    for face in faces:
        # The middle half only, so that a face which peers from behind another is kept.
        centre, reach = (face.box[:2] + face.box[2:]) / 2, (face.box[2:] - face.box[:2]) / 4
        if not (np.abs(features - centre) <= reach).all(axis=1).any():
            kept.append(face)
            features = np.vstack([features, face.landmarks])
    return kept


def _pyramid(image: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    scale = 1
    if image.shape[0] * image.shape[1] <= FULL_SIZE_PIXELS or min(image.shape[:2]) < 2:
        yield scale, image
    while max(image.shape[:2]) > LARGEST_FACE and min(image.shape[:2]) >= 2:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        image = cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
        scale *= 2
        yield scale, image


def _merge(scores: np.ndarray, weights: np.ndarray, points: np.ndarray) -> list[Face]:
    """Average the candidates of each face, which is steadier than keeping the best alone."""
    boxes = points[:, :2].reshape(-1, 4)
    waiting = np.argsort(-scores)
    faces = []
    while waiting.size:
        overlap = overlaps(boxes[waiting[:1]], boxes[waiting])[0]
        overlap[0] = 1
        voters = waiting[overlap >= 0.5]
        mean = np.average(points[voters], axis=0, weights=weights[voters])
        faces.append(Face(mean[:2].ravel(), mean[2:], float(scores[waiting[0]])))
        waiting = waiting[overlap < SAME_FACE_OVERLAP]
    return faces
