"""The conditions to measure under: ways in which a photo is degraded before a recogniser sees it."""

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
"""The long side, in pixels, to which social networks shrink a photo."""
SMALL_FACE = 40
"""The face's width, in pixels, under the condition `small-face`."""
# Filters are sized by the face, so that they are as harsh on a 900 px portrait as on a thumbnail.
FILTER_RADII_PER_FACE = 90


def through_jpeg(image: np.ndarray, quality: int = JPEG_QUALITY) -> np.ndarray:
    """Return `image` as it is after being saved as a JPEG."""
    encoded = io.BytesIO()
    Image.fromarray(image).save(encoded, "JPEG", quality=quality)
    return np.asarray(Image.open(encoded))


def resized(image: np.ndarray, factor: float) -> np.ndarray:
    """Return `image` with both sides multiplied by `factor`."""
    size = (max(round(image.shape[1] * factor), 1), max(round(image.shape[0] * factor), 1))
    return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.LANCZOS))


def _width(face: Face) -> float:
    return float(face.box[2] - face.box[0])


def _unchanged(image: np.ndarray, _: Face) -> np.ndarray:
    return image


def _blur(image: np.ndarray, face: Face) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), _width(face) / FILTER_RADII_PER_FACE)


def _median(image: np.ndarray, face: Face) -> np.ndarray:
    return cv2.medianBlur(image, 2 * max(round(_width(face) / FILTER_RADII_PER_FACE), 1) + 1)


@dataclass(frozen=True)
class Condition:
    """Changes a photo `before` a method treats it and `after`, and then saves it.

    The first two steps are given the picture, and the face as it was in the clean photo.
    """

    before: Callable[[np.ndarray, Face], np.ndarray] = _unchanged
    after: Callable[[np.ndarray, Face], np.ndarray] = _unchanged
    save: Callable[[np.ndarray], np.ndarray] = through_jpeg

    @property
    def changes_the_original(self) -> bool:
        """Whether the method is given other pixels than the photo's own."""
        return self.before is not _unchanged


CONDITIONS = {
    "small-face": Condition(before=lambda image, face: resized(image, min(SMALL_FACE / _width(face), 1))),
    "resize": Condition(after=lambda image, _: resized(image, POSTED_SIDE / max(image.shape))),
    "jpeg-50": Condition(save=partial(through_jpeg, quality=50)),
    "blur": Condition(after=_blur),
    "median": Condition(after=_median),
    "grey": Condition(after=lambda image, _: np.asarray(Image.fromarray(image).convert("L").convert("RGB"))),
}
