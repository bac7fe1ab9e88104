"""The paper's preprocessing and augmentation of one photo."""

import cv2
import numpy as np

from auramask_rt.runtime.defenses.frame import PAPER_SIDE

RESIZED_SIDE = 256
FLIP_RATE, FILTER_RATE = 0.5, 0.2
# Krizhevsky et al.'s. The paper gives no strengths for this or for the filters.
PCA_SPREAD = 0.1


def centre_crop(photo: np.ndarray, side: int) -> np.ndarray:
    """Resize and crop as the paper does: for a `side` of 224, the short side to 256, and then the middle."""
    scale = side * RESIZED_SIDE / PAPER_SIDE / min(photo.shape[:2])
    photo = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    top, left = ((length - side) // 2 for length in photo.shape[:2])
    return photo[top : top + side, left : left + side]


def augmented(picture: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Apply the paper's augmentation: FancyPCA, perhaps a flip, and perhaps a blur, noise or sharpening."""
    picture = _fancy_pca(picture, random)
    if random.random() < FLIP_RATE:
        picture = cv2.flip(picture, int(random.integers(2)))
    if random.random() < FILTER_RATE:
        picture = (_blurred, _noisy, _sharpened)[random.integers(3)](picture, random)
    return picture


def _fancy_pca(picture: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Shifts the colours along the directions in which they vary, as another light would."""
    variances, directions = np.linalg.eigh(np.cov(picture[::4, ::4].reshape(-1, 3).T / 255))
    shift = directions @ (random.normal(0, PCA_SPREAD, 3) * variances) * 255
    return cv2.transform(picture, np.column_stack([np.eye(3), shift]))


def _blurred(picture: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), random.uniform(0.5, 1.5))


def _noisy(picture: np.ndarray, random: np.random.Generator) -> np.ndarray:
    grain = random.standard_normal(picture.shape, np.float32) * np.float32(random.uniform(3, 7))
    return cv2.add(picture, grain, dtype=cv2.CV_8U)


def _sharpened(picture: np.ndarray, random: np.random.Generator) -> np.ndarray:
    amount = random.uniform(0.5, 1.5)
    return cv2.addWeighted(picture, 1 + amount, cv2.blur(picture, (3, 3)), -amount, 0)
