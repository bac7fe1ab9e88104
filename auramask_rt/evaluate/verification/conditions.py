"""What may befall a photo on its way to a recogniser."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from PIL import Image

from auramask_rt.runtime.faces.face import Face

JPEG_QUALITY = 75
POSTED_SIDE = 1080
SMALL_FACE = 40
# Filters are sized by the face, so that they are as harsh on a 900 px portrait as on a thumbnail.
FACE_WIDTHS_TO_A_FILTER = 90


def through_jpeg(image: np.ndarray, quality: int = JPEG_QUALITY) -> np.ndarray:
    encoded = io.BytesIO()
    Image.fromarray(image).save(encoded, "JPEG", quality=quality)
    return np.asarray(Image.open(encoded))


def resized(image: np.ndarray, factor: float) -> np.ndarray:
    size = (max(round(image.shape[1] * factor), 1), max(round(image.shape[0] * factor), 1))
    return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.LANCZOS))


def _width(face: Face) -> float:
    return float(face.box[2] - face.box[0])


def _unchanged(image: np.ndarray, _: Face) -> np.ndarray:
    return image


def _blur(image: np.ndarray, face: Face) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), _width(face) / FACE_WIDTHS_TO_A_FILTER)


def _median(image: np.ndarray, face: Face) -> np.ndarray:
    return cv2.medianBlur(image, 2 * max(round(_width(face) / FACE_WIDTHS_TO_A_FILTER), 1) + 1)


@dataclass(frozen=True)
class Condition:
    """Each step is given the picture, and the face as it was in the clean photo."""

    before: Callable[[np.ndarray, Face], np.ndarray] = _unchanged
    after: Callable[[np.ndarray, Face], np.ndarray] = _unchanged
    save: Callable[[np.ndarray], np.ndarray] = through_jpeg


CONDITIONS = {
    "small-face": Condition(before=lambda image, face: resized(image, min(SMALL_FACE / _width(face), 1))),
    "resize": Condition(after=lambda image, _: resized(image, POSTED_SIDE / max(image.shape))),
    "jpeg-50": Condition(save=partial(through_jpeg, quality=50)),
    "blur": Condition(after=_blur),
    "median": Condition(after=_median),
    "grey": Condition(after=lambda image, _: np.asarray(Image.fromarray(image).convert("L").convert("RGB"))),
}
