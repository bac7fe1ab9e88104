"""Converts a photo's colours to sRGB, by its ICC profile or by what it states in place of one."""

import io
from collections.abc import Callable
from functools import lru_cache, partial

import cv2
import numpy as np
from PIL import Image, ImageCms

from auramask_rt.runtime.media.colour_spaces import ColourSpace, srgb_tables, through_light
from auramask_rt.runtime.parallel import in_bands

Conversion = Callable[[np.ndarray], np.ndarray]

SRGB = ImageCms.createProfile("sRGB")
# Conversions are told apart by what they make of these colours. A profile's name can mislead.
PROBE = np.ascontiguousarray(np.mgrid[:256:17, :256:17, :256:17].reshape(3, 16, -1).T, np.uint8)
SAME_LEVELS = 2


def to_srgb(pixels: np.ndarray, mode: str, profile: bytes | None, stated: ColourSpace | None) -> np.ndarray:
    """Return pixels as RGB uint8 in sRGB.

    Args:
        mode: "RGB", "L" or "CMYK", as Pillow names them.
        profile: the content of the photo's ICC profile.
        stated: the colour space to go by if there is no usable profile.
    """
    if convert := conversion_to_srgb(profile, mode):
        return convert(pixels)
    if mode != "RGB":
        pixels = np.asarray(_as_image(pixels, mode).convert("RGB"))
    if stated and mode != "CMYK" and stated != ColourSpace():
        return _banded(stated.to_srgb, pixels)
    return pixels


@lru_cache(8)
def conversion_to_srgb(content: bytes | None, mode: str) -> Conversion | None:
    """Return the conversion that the ICC profile `content` asks for, for pixels in Pillow's `mode`.

    Like a viewer, return None for a profile that is damaged or is for another kind of pixels, such as one left on a
    photo that was made grey.
    """
    if not content:
        return None
    try:
        profile = ImageCms.ImageCmsProfile(io.BytesIO(content)).profile
        if profile.xcolor_space.strip() != {"L": "GRAY"}.get(mode, mode):
            return None
        # Without its cache of one pixel, threads can share a transform.
        transform = ImageCms.buildTransform(profile, SRGB, mode, "RGB", flags=ImageCms.Flags.NOCACHE)
    except (OSError, TypeError, ValueError, ImageCms.PyCMSError):
        return None

    def by_littlecms(pixels: np.ndarray) -> np.ndarray:
        return np.asarray(transform.apply(_as_image(pixels, mode)))

    if mode == "RGB" and profile.is_matrix_shaper:
        expected = by_littlecms(PROBE)
        if cv2.norm(expected, PROBE, cv2.NORM_INF) <= SAME_LEVELS:
            return np.asarray
        # Phones' Display P3 differs from sRGB in its primaries alone, and a matrix is six times as fast.
        (to_light, to_levels), matrix = srgb_tables(), np.linalg.solve(_primaries(SRGB), _primaries(profile))
        by_matrix = partial(through_light, to_light=to_light, matrix=matrix, to_levels=to_levels)
        if cv2.norm(expected, by_matrix(PROBE), cv2.NORM_INF) <= SAME_LEVELS:
            return partial(_banded, by_matrix)
    return partial(_banded, by_littlecms)


def _as_image(pixels: np.ndarray, mode: str) -> Image.Image:
    return Image.frombytes(mode, pixels.shape[1::-1], pixels.tobytes())


def _primaries(profile: ImageCms.core.CmsProfile) -> np.ndarray:
    return np.array([getattr(profile, f"{name}_colorant")[0] for name in ("red", "green", "blue")]).T


def _banded(convert: Conversion, pixels: np.ndarray) -> np.ndarray:
    return in_bands(lambda rows: convert(pixels[rows]), np.empty((*pixels.shape[:2], 3), np.uint8))
