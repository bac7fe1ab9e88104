"""The detector's first stage. It searches a picture at halving sizes, and proposes what may be faces."""

from typing import Any

import cv2
import numpy as np

from auramask_rt.runtime.faces.alignment import shrunk
from auramask_rt.runtime.faces.exposure import brightened, equalised
from auramask_rt.runtime.faces.face import Face
from auramask_rt.runtime.faces.suppression import merge_proposals
from auramask_rt.runtime.faces.yunet import NOTHING, YuNetLike

# The network sees the picture at halving sizes, so it only has to know faces up to this size.
LARGEST_FACE = 112
# A proposal smaller than this is left to the size before, which showed the same place in more detail.
SMALLEST_WHEN_HALVED = 20


def build_pyramid(image: np.ndarray) -> list[np.ndarray]:
    """Give `image` and its halvings, down to the first that is no larger than `LARGEST_FACE`."""
    pyramid = [image]
    while max(pyramid[-1].shape[:2]) > LARGEST_FACE and min(pyramid[-1].shape[:2]) >= 2:
        pyramid.append(shrunk(pyramid[-1], 2))
    return pyramid


def propose_faces(
    network: YuNetLike, pyramid: list[np.ndarray], first: int, min_score: float, *, turns: int = 0, faint: bool = False
) -> list[Face]:
    """Search the levels of `pyramid` from `first` on, and give the proposals in the pixels of level 0.

    Args:
        turns: search the levels after so many quarter turns anticlockwise.
        faint: search them with their contrast raised locally.
    """
    step = max(min(pyramid[0].shape[:2]) // 32, 1)
    sample = np.ascontiguousarray(pyramid[0][::step, ::step])
    found = [(NOTHING[0], *NOTHING)]
    for halvings, level in enumerate(pyramid[first:], first):
        shown = equalised(level) if faint else brightened(level, sample)
        scores, points = network(_turned(shown, turns), min_score)
        for undone in reversed(range(turns)):
            points = _turned_back(points, level.shape[1 - undone % 2])
        sizes = (points[:, 1] - points[:, 0]).max(axis=1)
        kept = sizes >= (SMALLEST_WHEN_HALVED if halvings > first else 0)
        weights = vote_weights(scores, sizes)
        found.append((scores[kept], weights[kept], (points[kept] + 0.5) * 2**halvings - 0.5))
    return merge_proposals(*(np.concatenate(column) for column in zip(*found, strict=True)))


def vote_weights(scores: Any, sizes: Any) -> Any:
    """Give each cell's weight in its proposal. A face that was large where it was seen has the more exact landmarks."""
    return scores**4 * np.minimum(sizes, LARGEST_FACE / 2) ** 2


def _turned(image: np.ndarray, turns: int) -> np.ndarray:
    codes = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
    return cv2.rotate(image, codes[turns]) if turns else image


def _turned_back(points: np.ndarray, width: int) -> np.ndarray:
    """Undoes one quarter turn of a picture that was `width` wide."""
    points = np.stack([width - 1 - points[..., 1], points[..., 0]], axis=-1)
    points[:, :2] = np.sort(points[:, :2], axis=1)
    return points
