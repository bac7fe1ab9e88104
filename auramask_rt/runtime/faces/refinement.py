"""Shows the detector each candidate again: upright, mirrored and at a good size. Few false finds pass twice."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from auramask_rt.runtime.faces.alignment import resample_pyramid, transform
from auramask_rt.runtime.faces.exposure import brightened
from auramask_rt.runtime.faces.face import Face, overlaps
from auramask_rt.runtime.faces.yunet import YuNetLike
from auramask_rt.runtime.parallel import parallel_map

FACE, SIDE, COLUMNS = 56, 96, 6
MIDDLE = slice(SIDE // 3, -SIDE // 3, 4)
MIRRORED = [1, 0, 2, 4, 3]
# Only an upright face scores this much. One on its side or upside down scores less, and gets wrong landmarks.
UPRIGHT_SCORE = 0.985
# A smaller face has too little detail to tell which way up it is, and a crowd has hundreds of them.
SMALLEST_TURNED = 32
LEAN_DEGREES = 8


def reviewed(network: YuNetLike, scout: YuNetLike, pyramid: list[np.ndarray], faces: list[Face]) -> list[Face]:
    """Each face with the mean of its two scores, or as it was seen when turned, if that shows it upright."""
    seconds = look_again(network, pyramid, [(face, 0) for face in faces])
    results = [replace(face, score=(face.score + again.score) / 2) for face, again in zip(faces, seconds, strict=True)]
    doubts = [
        (index, degrees)
        for index, (face, again) in enumerate(zip(faces, seconds, strict=True))
        if face.size >= SMALLEST_TURNED
        for degrees in _turns_to_try(face, again)
    ]
    turned = look_again(scout, pyramid, [(faces[index], degrees) for index, degrees in doubts])
    best: dict[int, Face] = {}
    for (index, _), face in zip(doubts, turned, strict=True):
        if face.score > (best[index].score if index in best else UPRIGHT_SCORE):
            best[index] = face
    # A turn by a fixed angle leaves the face leaning, and the landmarks of a leaning face are less exact.
    for (index, face), level in zip(
        best.items(), look_again(network, pyramid, [(face, 0) for face in best.values()]), strict=True
    ):
        results[index] = level if level.score > UPRIGHT_SCORE else face
    return results


def _turns_to_try(face: Face, again: Face) -> tuple[float, ...]:
    lean = (_roll(face) - _roll(again) + 180) % 360 - 180
    # The network underrates a steep lean, and is sure of the face all the same.
    levelling = (lean,) if abs(lean) > LEAN_DEGREES and abs(_roll(face)) > LEAN_DEGREES else ()
    return (*levelling, 90, 180, 270) if max(face.score, again.score) < UPRIGHT_SCORE else levelling


def _roll(face: Face) -> float:
    across, down = face.landmarks[3:].mean(axis=0) - face.landmarks[:2].mean(axis=0)
    return float(np.degrees(np.arctan2(across, down)))


def look_again(network: YuNetLike, pyramid: list[np.ndarray], views: list[tuple[Face, float]]) -> list[Face]:
    sheets = [views[start : start + COLUMNS**2] for start in range(0, len(views), COLUMNS**2)]
    return [face for faces in parallel_map(partial(_look_at_sheet, network, pyramid), sheets) for face in faces]


def _look_at_sheet(network: YuNetLike, pyramid: list[np.ndarray], views: list[tuple[Face, float]]) -> list[Face]:
    """Each face with the score and landmarks that it gets when it is turned by so many degrees more."""
    columns = min(len(views), COLUMNS)
    sheet = np.zeros((-(-len(views) // columns) * SIDE, columns * SIDE, 3), np.uint8)
    matrices, boxes = [], []
    for index, (face, degrees) in enumerate(views):
        centre, sides = face.centre, face.box[2:] - face.box[:2]
        zoom = min(FACE / sides.max(), 2)
        matrix = cv2.getRotationMatrix2D(tuple(centre), degrees - _roll(face), zoom)
        matrix[0] *= -1
        matrix[:, 2] += (SIDE - 1) / 2 - transform(centre, matrix)
        top, left = np.multiply(divmod(index, columns), SIDE)
        view = resample_pyramid(pyramid, matrix, (SIDE, SIDE), cv2.BORDER_CONSTANT)
        sheet[top : top + SIDE, left : left + SIDE] = brightened(view, view[MIDDLE, MIDDLE])
        matrix[:, 2] += (left, top)
        matrices.append(matrix)
        boxes.append(np.add([left, top], SIDE / 2) + np.outer([-0.5, 0.5], sides * zoom))
    scores, points = network(sheet, min_score=0.05)

    def seen(face: Face, matrix: np.ndarray, agreeing: np.ndarray) -> Face:
        if not agreeing.any():
            return replace(face, score=0.0)
        landmarks = transform(points[agreeing.argmax(), 2:][MIRRORED], cv2.invertAffineTransform(matrix))
        return Face(face.box, landmarks, float(agreeing.max()))

    on_each = overlaps(np.reshape(boxes, (-1, 4)), points[:, :2].reshape(-1, 4)) > 0.4
    return list(map(seen, (face for face, _ in views), matrices, scores * on_each))
