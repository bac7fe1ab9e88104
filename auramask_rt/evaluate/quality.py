"""How far one picture is from another."""

from collections.abc import Callable

import cv2
import numpy as np

from auramask_rt.runtime.align import FACE_SIZE, FACE_TEMPLATE, fit_similarity, resample

Distance = Callable[[np.ndarray, np.ndarray], float]

SSIM_SIGMA, SSIM_RADIUS = 1.5, 5


def ssim(first: np.ndarray, second: np.ndarray) -> float:
    """Wang et al.'s SSIM of two uint8 pictures, with its 11 px Gaussian window, averaged over the channels."""

    def local_mean(values: np.ndarray) -> np.ndarray:
        inner = slice(SSIM_RADIUS, -SSIM_RADIUS)
        return cv2.GaussianBlur(values, (2 * SSIM_RADIUS + 1,) * 2, SSIM_SIGMA)[inner, inner]

    x, y = first / 255, second / 255
    mean_x, mean_y = local_mean(x), local_mean(y)
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    luminance = (2 * product + 0.01**2) / (squares + 0.01**2)
    structure = (2 * (local_mean(x * y) - product) + 0.03**2) / (local_mean(x * x + y * y) - squares + 0.03**2)
    return float(np.mean(luminance * structure))


def face_quality(
    look: np.ndarray, protected: np.ndarray, landmarks: np.ndarray, perceptual: Distance | None = None
) -> tuple[float, ...]:
    """SSIM, PSNR in dB and any `perceptual` distance, on the aligned 112 px face."""
    matrix = fit_similarity(landmarks, FACE_TEMPLATE)
    before, after = (resample(image, matrix, (FACE_SIZE, FACE_SIZE)) for image in (look, protected))
    # An unchanged face would otherwise outweigh all the rest in a mean.
    psnr = min(cv2.PSNR(before, after), 50.0)
    return ssim(before, after), psnr, *([perceptual(before, after)] if perceptual else [])


def output_psnr(outputs: np.ndarray, reference: np.ndarray) -> float:
    """How closely two forms of a network agree, in dB. Equal outputs give 99."""
    return min(cv2.PSNR(outputs.ravel(), reference.ravel()), 99.0)
