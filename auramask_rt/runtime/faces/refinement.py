"""The detector's second stage. It views each proposal upright, mirrored and at a good size."""

from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np

from auramask_rt.runtime.faces.alignment import resample_pyramid, transform
from auramask_rt.runtime.faces.detector_settings import DetectorSettings
from auramask_rt.runtime.faces.exposure import brightened, stretched
from auramask_rt.runtime.faces.face import Face, overlaps
from auramask_rt.runtime.faces.yunet import YuNetLike
from auramask_rt.runtime.parallel import parallel_map

FACE, SIDE, COLUMNS = 56, 96, 6
MIDDLE = slice(SIDE // 3, -SIDE // 3, 4)
MIRRORED = [1, 0, 2, 4, 3]
# A smaller face has too little detail to tell which way up it is, and a crowd has hundreds of them.
SMALLEST_TURNED = 32
LEAN_DEGREES, LEVELLING_VIEWS = 8, 2
# The second stage's share in a box. It sees one cell's box, where a proposal is the mean of many.
BOX_SHARE = 0.3
# A view enlarges a face by at most this. A cell has seen the face if its box overlaps the expected one by so much.
MOST_ZOOM, SEEN_OVERLAP = 2, 0.4

View = tuple[Face, float]
"""A face, and the degrees by which it is turned after its landmarks have been set upright."""


def refine_proposals(
    network: YuNetLike, pyramid: list[np.ndarray], proposals: list[Face], settings: DetectorSettings
) -> list[Face]:
    """Give each proposal the mean of its own score and the one that `network` gives it upright."""
    seen = view_faces(network, pyramid, [(face, 0) for face in proposals], stretch=True)
    faces = [_combined(*pair, settings) for pair in zip(proposals, seen, strict=True)]
    # A steep lean is underrated, and gives inexact landmarks. Each view shows some more of it.
    shown = dict(enumerate(proposals))
    for _ in range(LEVELLING_VIEWS):
        shown = {
            index: seen[index]
            for index, before in shown.items()
            if seen[index].score >= settings.tentative_score and before.size >= SMALLEST_TURNED
            if abs(_lean(before, seen[index])) > LEAN_DEGREES
        }
        for index, level in zip(
            shown, view_faces(network, pyramid, [(each, 0) for each in shown.values()], stretch=True), strict=True
        ):
            if level.score >= min(seen[index].score, settings.confident_score):
                seen[index] = level
                face = _combined(proposals[index], level, settings)
                faces[index] = replace(face, landmarks=level.landmarks)
    return faces


def _combined(proposal: Face, seen: Face, settings: DetectorSettings) -> Face:
    score = float(combined_score(np, proposal.score, seen.score, proposal.size, settings))
    return Face(proposal.box + BOX_SHARE * (seen.box - proposal.box), proposal.landmarks, score)


def combined_score(xp: Any, proposed: Any, seen: Any, size: Any, settings: DetectorSettings) -> Any:
    """Give a detection's score from those of its two stages, and its `size`. `xp` is numpy, or has its functions."""
    smallness, score = xp.clip(2 - 2 * size / SMALLEST_TURNED, 0, 1), (proposed + seen) / 2
    penalty = settings.small_face_penalty * smallness * xp.maximum(settings.confident_score - score, 0)
    return xp.maximum(score - penalty, 0)


def _lean(face: Face, other: Face) -> float:
    return (face.roll - other.roll + 180) % 360 - 180


def refine_with_turned_views(
    network: YuNetLike, proposer: YuNetLike, pyramid: list[np.ndarray], proposals: list[Face], upright_score: float
) -> list[Face]:
    """Refine the proposals of a detector whose score does not tell which way is up, such as YuNet.

    Each face gets the mean of its two scores. One that may be turned is also tried at other angles, with the
    quicker `proposer`, and is taken as it was seen there if that scores above `upright_score`.
    """
    pairs = list(zip(proposals, view_faces(network, pyramid, [(face, 0) for face in proposals]), strict=True))
    results = [replace(face, score=(face.score + again.score) / 2) for face, again in pairs]
    trials = [
        (index, degrees)
        for index, (face, again) in enumerate(pairs)
        if face.size >= SMALLEST_TURNED
        for degrees in _turns_to_try(face, again, upright_score)
    ]
    turned = view_faces(proposer, pyramid, [(proposals[index], degrees) for index, degrees in trials])
    best: dict[int, Face] = {}
    for (index, _), face in zip(trials, turned, strict=True):
        if face.score > (best[index].score if index in best else upright_score):
            best[index] = replace(face, box=proposals[index].box)
    # A turn by a fixed angle leaves the face leaning, and the landmarks of a leaning face are less exact.
    levelled = view_faces(network, pyramid, [(face, 0) for face in best.values()])
    for (index, face), level in zip(best.items(), levelled, strict=True):
        results[index] = replace(level if level.score > upright_score else face, box=proposals[index].box)
    return results


def _turns_to_try(face: Face, again: Face, upright_score: float) -> tuple[float, ...]:
    lean = _lean(face, again)
    # The network underrates a steep lean, and scores the face high all the same.
    levelling = (lean,) if abs(lean) > LEAN_DEGREES and abs(face.roll) > LEAN_DEGREES else ()
    return (*levelling, 90, 180, 270) if max(face.score, again.score) < upright_score else levelling


def view_faces(
    network: YuNetLike, pyramid: list[np.ndarray], views: list[View], *, stretch: bool = False
) -> list[Face]:
    """Give each face the score, box and landmarks that `network` sees in its view. Many views share one run.

    Args:
        stretch: raise the contrast of faint views, for a network that was trained with such.
    """
    sheets = [views[start : start + COLUMNS**2] for start in range(0, len(views), COLUMNS**2)]
    return [face for faces in parallel_map(partial(_view_sheet, network, pyramid, stretch), sheets) for face in faces]


def _view_sheet(network: YuNetLike, pyramid: list[np.ndarray], stretch: bool, views: list[View]) -> list[Face]:
    columns = min(len(views), COLUMNS)
    sheet = np.zeros((-(-len(views) // columns) * SIDE, columns * SIDE, 3), np.uint8)
    matrices, boxes = [], []
    for index, (face, degrees) in enumerate(views):
        centre, sides = face.centre, face.box[2:] - face.box[:2]
        zoom = min(FACE / sides.max(), MOST_ZOOM)
        matrix = cv2.getRotationMatrix2D(tuple(centre), degrees - face.roll, zoom)
        matrix[0] *= -1
        matrix[:, 2] += (SIDE - 1) / 2 - transform(centre, matrix)
        top, left = np.multiply(divmod(index, columns), SIDE)
        view = resample_pyramid(pyramid, matrix, (SIDE, SIDE), cv2.BORDER_CONSTANT)
        view = brightened(view, view[MIDDLE, MIDDLE])
        sheet[top : top + SIDE, left : left + SIDE] = stretched(view, view[MIDDLE, MIDDLE]) if stretch else view
        matrix[:, 2] += (left, top)
        matrices.append(matrix)
        boxes.append(np.add([left, top], SIDE / 2) + np.outer([-0.5, 0.5], sides * zoom))
    scores, points = network(sheet, min_score=0.05)

    def seen(face: Face, matrix: np.ndarray, agreeing: np.ndarray) -> Face:
        if not agreeing.any():
            return replace(face, score=0.0)
        best, back = points[agreeing.argmax()], cv2.invertAffineTransform(matrix)
        # The box is turned back as an ellipse would be, and so stays tight.
        centre, halves = (
            transform(best[:2].mean(axis=0), back),
            np.sqrt((best[1] - best[0]) ** 2 @ back[:, :2].T ** 2) / 2,
        )
        box = np.concatenate([centre - halves, centre + halves])
        return Face(box, transform(best[2:][MIRRORED], back), float(agreeing.max()))

    on_each = overlaps(np.reshape(boxes, (-1, 4)), points[:, :2].reshape(-1, 4)) > SEEN_OVERLAP
    return list(map(seen, (face for face, _ in views), matrices, scores * on_each))
