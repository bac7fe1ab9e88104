"""Brightens what the detector is shown. It has seen few faces in the dark, where a recogniser may still know them."""

import cv2
import numpy as np

DARK_LEVEL, STRONGEST_GAMMA = 80, 0.45


def brightened(image: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Apply to `image` the gamma that lifts the mean of `measured` to `DARK_LEVEL`, if it is below."""
    level = max(float(measured.mean()), 1)
    if level >= DARK_LEVEL:
        return image
    gamma = max(np.log(DARK_LEVEL / 255) / np.log(level / 255), STRONGEST_GAMMA)
    return cv2.LUT(image, (255 * (np.arange(256) / 255) ** gamma).round().astype(np.uint8))
