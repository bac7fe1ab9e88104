"""Non-maximum suppression: reduces overlapping detections to one for each face."""

import numpy as np

from auramask_rt.runtime.faces.face import SAME_FACE_OVERLAP, Face, overlaps

VOTING_OVERLAP = 0.5
# A detection may be part of a face if it is smaller than this share of it.
PART_SIZE = 0.6


def merge_proposals(scores: np.ndarray, weights: np.ndarray, points: np.ndarray) -> list[Face]:
    """Average the cells that propose one face, which is steadier than keeping the best alone.

    Args:
        weights: each cell's weight in the average.
        points: Nx7x2: two box corners, then the landmarks.
    """
    boxes = points[:, :2].reshape(-1, 4)
    waiting = np.argsort(-scores)
    faces = []
    while waiting.size:
        overlap = overlaps(boxes[waiting[:1]], boxes[waiting])[0]
        overlap[0] = 1
        voters = waiting[overlap >= VOTING_OVERLAP]
        mean = np.average(points[voters], axis=0, weights=weights[voters])
        faces.append(Face(mean[:2].ravel(), mean[2:], float(scores[waiting[0]])))
        waiting = waiting[overlap < SAME_FACE_OVERLAP]
    return faces


def without_parts(faces: list[Face], nested_score: float) -> list[Face]:
    """Drop the detections that are an eye or a cheek of another face, which would be changed twice.

    Args:
        faces: highest score first.
        nested_score: a small detection on a face that scores this much is kept only if it does too.
    """
    kept: list[Face] = []
    features, strong_boxes = np.empty((0, 2)), np.empty((0, 4))
    for face in faces:
        # The middle half only, so that a face which peers from behind another is kept.
        near = np.abs(features - face.centre) <= (face.box[2:] - face.box[:2]) / 4
        is_strong = face.score >= nested_score
        if not (near[:, 0] & near[:, 1]).any() and (is_strong or not _lies_on_any(face, strong_boxes)):
            kept.append(face)
            features = np.vstack([features, face.landmarks])
            strong_boxes = np.vstack([strong_boxes, face.box]) if is_strong else strong_boxes
    return kept


def _lies_on_any(face: Face, boxes: np.ndarray) -> bool:
    margin, lows, highs = face.size / 4, boxes[:, :2], boxes[:, 2:]
    inside = ((face.box[:2] > lows - margin) & (face.box[2:] < highs + margin)).all(axis=1)
    return bool((inside & (face.size < (highs - lows).max(axis=1) * PART_SIZE)).any())
