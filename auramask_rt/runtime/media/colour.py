"""From a photo's own colour profile to sRGB."""

import io
from collections.abc import Callable
from functools import lru_cache, partial

import cv2
import numpy as np
from PIL import Image, ImageCms

from auramask_rt.runtime.parallel import in_bands

Conversion = Callable[[np.ndarray], np.ndarray]

SRGB = ImageCms.createProfile("sRGB")
# Conversions are told apart by what they make of these colours. A profile's name can mislead.
PROBE = np.ascontiguousarray(np.mgrid[:256:17, :256:17, :256:17].reshape(3, 16, -1).T, np.uint8)
SAME_LEVELS = 2


@lru_cache(8)
def conversion_to_srgb(content: bytes | None, mode: str) -> Conversion | None:
    """For pixels in Pillow's `mode`, under the ICC profile `content`. None where they need none."""
    if not content:
        return None
    profile = ImageCms.ImageCmsProfile(io.BytesIO(content)).profile
    # Viewers too pass over a profile for another colour space, such as one left on a photo that was made grey.
    if profile.xcolor_space.strip() != {"L": "GRAY"}.get(mode, mode):
        return None
    # Without its cache of one pixel, threads can share a transform.
    transform = ImageCms.buildTransform(profile, SRGB, mode, "RGB", flags=ImageCms.Flags.NOCACHE)

    def by_littlecms(pixels: np.ndarray) -> np.ndarray:
        return np.asarray(transform.apply(Image.frombytes(mode, pixels.shape[1::-1], pixels.tobytes())))

    if mode == "RGB" and profile.is_matrix_shaper:
        expected = by_littlecms(PROBE)
        if cv2.norm(expected, PROBE, cv2.NORM_INF) <= SAME_LEVELS:
            return None
        # Phones' Display P3 differs from sRGB in its primaries alone, and a matrix is six times as fast.
        by_matrix = partial(_mixed, np.linalg.solve(_primaries(SRGB), _primaries(profile)), *_srgb_curves())
        if cv2.norm(expected, by_matrix(PROBE), cv2.NORM_INF) <= SAME_LEVELS:
            return partial(_banded, by_matrix)
    return partial(_banded, by_littlecms)


def _primaries(profile: ImageCms.core.CmsProfile) -> np.ndarray:
    return np.array([getattr(profile, f"{name}_colorant")[0] for name in ("red", "green", "blue")]).T


def _srgb_curves() -> tuple[np.ndarray, np.ndarray]:
    """From levels to 16-bit light by IEC 61966-2-1, and back."""
    signal = np.arange(256) / 255
    light = 65535 * np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    return light.round().astype(np.uint16), np.interp(np.arange(65536), light, np.arange(256)).round().astype(np.uint8)


def _mixed(matrix: np.ndarray, to_light: np.ndarray, to_levels: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return cv2.LUT(cv2.transform(cv2.LUT(pixels, to_light), matrix), to_levels)


def _banded(convert: Conversion, pixels: np.ndarray) -> np.ndarray:
    return in_bands(lambda rows: convert(pixels[rows]), np.empty((*pixels.shape[:2], 3), np.uint8))
