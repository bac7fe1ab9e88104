"""Finds the faces in a picture, from a close-up to a crowd."""

from pathlib import Path

import numpy as np

from auramask_rt.runtime.faces.alignment import shrunk
from auramask_rt.runtime.faces.exposure import brightened
from auramask_rt.runtime.faces.face import SAME_FACE_OVERLAP, Face, overlaps
from auramask_rt.runtime.faces.refinement import look_again, reviewed
from auramask_rt.runtime.faces.yunet import YuNetLike, download_yunet
from auramask_rt.runtime.models.locations import BUNDLED

BUNDLED_DETECTOR = BUNDLED / "detector.onnx"
MIN_SCORE = 0.64
# The bundled detector gives nearly every real face this much, and few of its false finds.
BUNDLED_SURE_SCORE = 0.9
# What scores this much gets a second look.
CANDIDATE_SCORE = 0.3

# The network sees the picture at halving sizes, so it only has to know faces up to this size.
LARGEST_FACE = 112
# Above this many pixels the search starts at half size, which still shows it a face of 24 px.
FULL_SIZE_PIXELS = 2_500_000
FULL_SIZE_FRAME_PIXELS = 350_000
# A guess smaller than this is left to the size before, which showed the same place in more detail.
SMALLEST_WHEN_HALVED = 20


class Detector:
    """`source` is an ONNX file, `"yunet"` for YuNet from its makers' Hugging Face repo, or None for the bundled one."""

    def __init__(self, source: str | Path | None = None, min_score: float = MIN_SCORE) -> None:
        self.path = download_yunet() if source == "yunet" else Path(source or BUNDLED_DETECTOR)
        self.source, self.min_score = source, min_score
        self.confident_score = min_score if source else BUNDLED_SURE_SCORE
        self.files = [self.path, *filter(Path.is_file, [scout_path(self.path)])]
        networks = [YuNetLike(path) for path in self.files]
        self._network, self._scout = networks[0], networks[-1]

    def __call__(self, image: np.ndarray, full_size_pixels: int = FULL_SIZE_PIXELS) -> list[Face]:
        """The faces in an RGB uint8 picture, surest first."""
        step = max(min(image.shape[:2]) // 32, 1)
        glance = image[::step, ::step]
        found: list[tuple[np.ndarray, ...]] = []
        pyramid = [image]
        while max(pyramid[-1].shape[:2]) > LARGEST_FACE and min(pyramid[-1].shape[:2]) >= 2:
            pyramid.append(shrunk(pyramid[-1], 2))
        first = int(image.shape[0] * image.shape[1] > full_size_pixels and len(pyramid) > 1)
        for halvings, level in enumerate(pyramid[first:], first):
            scores, points = self._scout(brightened(level, glance), CANDIDATE_SCORE)
            sizes = (points[:, 1] - points[:, 0]).max(axis=1)
            kept = sizes >= (SMALLEST_WHEN_HALVED if found else 0)
            # A face that was large where it was seen has the more exact landmarks.
            weights = scores**4 * np.minimum(sizes, LARGEST_FACE / 2) ** 2
            found.append((scores[kept], weights[kept], (points[kept] + 0.5) * 2**halvings - 0.5))
        candidates = _merge(*(np.concatenate(column) for column in zip(*found, strict=True)))
        faces = reviewed(self._network, self._scout, pyramid, candidates)
        return _without_parts(sorted((f for f in faces if f.score >= self.min_score), key=lambda face: -face.score))

    def in_frame(self, frame: np.ndarray) -> list[Face]:
        return self(frame, FULL_SIZE_FRAME_PIXELS)

    def look_again(self, image: np.ndarray, face: Face) -> Face:
        """The score and the landmarks of a face that should be where `face` is."""
        return look_again(self._network, [image], [(face, 0)])[0]


def scout_path(detector: Path) -> Path:
    """Where a detector's INT8 copy is, if it has one. That searches the picture, and the detector checks its finds."""
    return detector.with_suffix(".scout.onnx")


def _without_parts(faces: list[Face]) -> list[Face]:
    """An eye or a cheek can pass for a small face, and would be changed twice. `faces` come surest first."""
    kept: list[Face] = []
    features, sure_boxes = np.empty((0, 2)), np.empty((0, 4))
    for face in faces:
        # The middle half only, so that a face which peers from behind another is kept.
        near = np.abs(features - face.centre) <= (face.box[2:] - face.box[:2]) / 4
        is_sure = face.score >= BUNDLED_SURE_SCORE
        if not (near[:, 0] & near[:, 1]).any() and (is_sure or not _lies_on_any(face, sure_boxes)):
            kept.append(face)
            features = np.vstack([features, face.landmarks])
            sure_boxes = np.vstack([sure_boxes, face.box]) if is_sure else sure_boxes
    return kept


def _lies_on_any(face: Face, boxes: np.ndarray) -> bool:
    margin, lows, highs = face.size / 4, boxes[:, :2], boxes[:, 2:]
    inside = ((face.box[:2] > lows - margin) & (face.box[2:] < highs + margin)).all(axis=1)
    return bool((inside & (face.size < (highs - lows).max(axis=1) * 0.6)).any())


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
