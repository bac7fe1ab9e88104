"""Tells whether two forms of one defense give the same changes."""

import cv2
import numpy as np

from auramask_rt.runtime.backends.base import CROP_SHAPE

FP32_TOLERANCE, FP16_TOLERANCE = 0.001, 0.05


def probe_crops() -> np.ndarray:
    """The same random pictures each time, from coarse to fine."""
    random = np.random.default_rng(0)
    grids = (random.integers(0, 256, (side, side, 3), np.uint8) for side in (4, 12, 40))
    return np.stack([cv2.resize(grid, CROP_SHAPE[:2], interpolation=cv2.INTER_CUBIC) for grid in grids])


def relative_error(changes: np.ndarray, reference: np.ndarray) -> float:
    """The root-mean-square error of the worst field, as a share of that field's own size."""
    error, size = (np.sqrt(np.mean(each**2, axis=(0, 1, 2))) for each in (changes - reference, reference))
    return float(np.max(error / np.maximum(size, 1e-5)))
