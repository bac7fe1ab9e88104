"""Raises the brightness and contrast of what the detector is shown.

It has seen few faces in the dark or in haze, where a recogniser may still know them.
"""

import cv2
import numpy as np

DARK_LEVEL, STRONGEST_GAMMA = 80, 0.45
# In levels of standard deviation. A face in ordinary light has about 40.
FAINT_CONTRAST, STRONGEST_GAIN = 16, 6
EQUALISED_TILE = 32


def brightened(image: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Apply to `image` the gamma that lifts the mean of `measured` to `DARK_LEVEL`, if it is below."""
    level = max(float(measured.mean()), 1)
    if level >= DARK_LEVEL:
        return image
    gamma = max(np.log(DARK_LEVEL / 255) / np.log(level / 255), STRONGEST_GAMMA)
    return cv2.LUT(image, (255 * (np.arange(256) / 255) ** gamma).round().astype(np.uint8))


def stretched(image: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Apply to `image` the gain that lifts the contrast of `measured` to `FAINT_CONTRAST`, if it is below."""
    means, deviations = cv2.meanStdDev(measured)
    gain = min(FAINT_CONTRAST / max(float(deviations.mean()), 1), STRONGEST_GAIN)
    return cv2.addWeighted(image, gain, image, 0, (1 - gain) * float(means.mean())) if gain > 1 else image


def equalised(image: np.ndarray) -> np.ndarray:
    """Give a grey copy of an RGB picture with its contrast raised locally (CLAHE), which brings out faint parts."""
    height, width = image.shape[:2]
    clahe = cv2.createCLAHE(2 * STRONGEST_GAIN, (max(width // EQUALISED_TILE, 1), max(height // EQUALISED_TILE, 1)))
    return cv2.cvtColor(clahe.apply(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)), cv2.COLOR_GRAY2RGB)
