"""Blends other pixels into a training tile: another person's face, or something that hides part of one."""

import cv2
import numpy as np

from auramask_rt.runtime.faces.alignment import fit_similarity, resample, transform
from auramask_rt.train.detector.scene import Label, Scene

_RADII = np.hypot(*np.mgrid[-1:1:32j, -1:1:32j])
SOFT_DISC = np.clip((1.02 - _RADII) / 0.22, 0, 1).astype(np.float32)
# Faces whose landmarks fit no better than this share of a face's size look different ways.
LARGEST_MISFIT = 0.06


def swap_face(tile: Scene, index: int, donors: list[Scene]) -> None:
    """Blend over the face `index` of `tile`, in place, the one of the tight crops `donors` whose pose is nearest."""
    landmarks = tile.points[index, 2:]
    matrices = [fit_similarity(donor.points[0, 2:], landmarks) for donor in donors]
    placed = [transform(donor.points[0, 2:], matrix) for donor, matrix in zip(donors, matrices, strict=True)]
    misfits = np.abs(np.array(placed) - landmarks).mean(axis=(1, 2))
    best = int(misfits.argmin())
    if misfits[best] > LARGEST_MISFIT * tile.sizes[index]:
        return
    low = np.clip(tile.centres[index] - 0.7 * tile.sizes[index], 0, len(tile.pixels) - 1).astype(int)
    high = np.clip(tile.centres[index] + 0.7 * tile.sizes[index], low + 1, len(tile.pixels)).astype(int)
    host, donor = tile.pixels[low[1] : high[1], low[0] : high[0]], donors[best].pixels
    matrix, size = matrices[best] - np.column_stack([np.zeros((2, 2)), low]), (host.shape[1], host.shape[0])
    face = resample(donor, matrix, size)
    mask = cv2.warpAffine(cv2.resize(SOFT_DISC, donor.shape[1::-1]), matrix, size)
    # Halfway to the host's colour: the seam fades, and the donor keeps some of their own skin tone.
    inner = (mask > 0.5).view(np.uint8)
    gains = np.sqrt(np.add(cv2.mean(host, inner)[:3], 4) / np.add(cv2.mean(face, inner)[:3], 4))
    host[:] = cv2.blendLinear(cv2.transform(face, np.diag(gains)), host, mask, 1 - mask)
    tile.points[index, 2:], tile.labels[index] = placed[best], Label.FACE


def blend_patch(tile: Scene, patch: np.ndarray, centre: np.ndarray) -> None:
    """Blend an ellipse of `patch` into `tile` around `centre`, in place. The labels stay as they are."""
    height, width = patch.shape[:2]
    left, top = np.clip(centre - [width / 2, height / 2], 0, len(tile.pixels) - np.array([width, height])).astype(int)
    covered, mask = tile.pixels[top : top + height, left : left + width], cv2.resize(SOFT_DISC, (width, height))
    covered[:] = cv2.blendLinear(patch, covered, mask, 1 - mask)


def fill_void(tile: Scene, background: Scene) -> None:
    """Show `background`, in place, in the black parts of `tile` that lie outside the picture it was cut from."""
    black = cv2.inRange(tile.pixels, np.zeros(3), np.zeros(3))
    cv2.copyTo(background.pixels, cv2.morphologyEx(black, cv2.MORPH_OPEN, np.ones((15, 15), np.uint8)), tile.pixels)
