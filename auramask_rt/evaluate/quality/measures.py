"""Measures how far one picture is from another."""

from collections.abc import Callable

import cv2
import numpy as np

from auramask_rt.runtime.defenses.frame import PAPER_SIDE
from auramask_rt.runtime.faces.alignment import FACE_SIZE, FACE_TEMPLATE, crop_face

Distance = Callable[[np.ndarray, np.ndarray], float]

SSIM_SIGMA, SSIM_RADIUS = 1.5, 5


def ssim(first: np.ndarray, second: np.ndarray) -> float:
    """Return Wang et al.'s SSIM of two uint8 pictures, with its 11 px Gaussian window, averaged over the channels."""

    def local_mean(values: np.ndarray) -> np.ndarray:
        inner = slice(SSIM_RADIUS, -SSIM_RADIUS)
        return cv2.GaussianBlur(values, (2 * SSIM_RADIUS + 1,) * 2, SSIM_SIGMA)[inner, inner]

    x, y = first / np.float32(255), second / np.float32(255)
    mean_x, mean_y = local_mean(x), local_mean(y)
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    luminance = (2 * product + 0.01**2) / (squares + 0.01**2)
    structure = (2 * (local_mean(x * y) - product) + 0.03**2) / (local_mean(x * x + y * y) - squares + 0.03**2)
    return float(np.mean(luminance * structure))


def psnr(first: np.ndarray, second: np.ndarray) -> float:
    """Return the PSNR in dB, up to 50: an unchanged face would otherwise outweigh all the rest in a mean."""
    return min(cv2.PSNR(first, second), 50.0)


MEASURES: dict[str, Distance] = {
    "ssim": ssim,
    "psnr": psnr,
    "mse": lambda first, second: cv2.norm(first, second, cv2.NORM_L2SQR) / first.size / 255**2,
    "mae": lambda first, second: cv2.norm(first, second, cv2.NORM_L1) / first.size / 255,
}


def aligned(image: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Return the aligned 112 px crop of the face at `landmarks`."""
    return crop_face(image, landmarks, FACE_TEMPLATE, (FACE_SIZE, FACE_SIZE)).pixels


def face_quality(filtered: np.ndarray, protected: np.ndarray, landmarks: np.ndarray) -> tuple[float, float]:
    """Return the SSIM and PSNR of the aligned face in `protected`, against `filtered`, which has the look alone."""
    before, after = aligned(filtered, landmarks), aligned(protected, landmarks)
    return ssim(before, after), psnr(before, after)


def quality_key(view: str, measure: str) -> str:
    """Return the key in a report of one measure of one view, which is "face" or "picture"."""
    return f"{view} {measure}"


def qualities(
    original: np.ndarray,
    filtered: np.ndarray,
    treated: np.ndarray,
    landmarks: np.ndarray,
    measures: dict[str, Distance],
) -> dict[str, float]:
    """Apply each measure to two views of `treated`, and return the figures by `quality_key`.

    The face is compared with `filtered`, which has the look alone. The whole picture is compared with `original`, at
    224 px as in the paper.
    """
    if treated.shape != original.shape:
        treated = cv2.resize(treated, original.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    views = {
        "face": [aligned(each, landmarks) for each in (filtered, treated)],
        "picture": [cv2.resize(each, (PAPER_SIDE,) * 2, interpolation=cv2.INTER_AREA) for each in (original, treated)],
    }
    return {
        quality_key(view, name): measure(*pair) for view, pair in views.items() for name, measure in measures.items()
    }


def output_psnr(outputs: np.ndarray, reference: np.ndarray) -> float:
    """Return how closely the outputs of two forms of a network agree, in dB. Equal outputs give 99."""
    return min(cv2.PSNR(outputs.ravel(), reference.ravel()), 99.0)
