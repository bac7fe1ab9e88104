"""Reads photos."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageOps, JpegImagePlugin, UnidentifiedImageError

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.media.colour import conversion_to_srgb

pillow_heif.register_heif_opener()

FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF")
MAX_PIXELS = 200_000_000
Image.MAX_IMAGE_PIXELS = None  # `open_image` holds its own limit, which a 200 MP phone camera fits

# The mean of the JPEG standard's table for brightness, which is quality 50.
STANDARD_TABLE_MEAN = 57.625
# The protection is measured down to this.
LOWEST_JPEG_QUALITY = 50


@dataclass(frozen=True)
class Photo:
    pixels: np.ndarray
    """Upright sRGB, uint8."""
    format: str
    alpha: np.ndarray | None = None
    quality: int | None = None
    """A JPEG's, to save it about as well as it came."""
    full_colour: bool = False
    """Whether a JPEG's colour is not subsampled."""


@contextmanager
def decoding(name: Path | str) -> Iterator[None]:
    """Turn whatever goes wrong inside the block into an error that names the file."""
    try:
        yield
    except AurartError:
        raise
    except Exception as error:  # decoders report damage under many types
        raise AurartError(f"{name}: can't be read: {getattr(error, 'strerror', None) or error}") from error


def identify_image(file: BinaryIO) -> Image.Image | None:
    """Read an image's header, or return None if the file is in none of `FORMATS`."""
    try:
        image = Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        return None
    if image.width * image.height > MAX_PIXELS:
        raise ValueError(f"{image.width}x{image.height} is past the limit of {MAX_PIXELS // 10**6} megapixels")
    return image


def not_a_photo(file: BinaryIO) -> str:
    """Say why `identify_image` found no image."""
    return f"not a photo in {', '.join(FORMATS)} format" if file.seek(0, os.SEEK_END) else "the file is empty"


def usual_suffix(image: Image.Image) -> str:
    """Return the usual suffix of the format in which a copy of `image` is written."""
    return {"JPEG": ".jpg", "MPO": ".jpg", "HEIF": ".heic"}.get(str(image.format), f".{image.format}".lower())


def read_photo(path: Path) -> Photo:
    """Decode a photo, or an animation's first frame, as a viewer shows it."""
    with decoding(path), path.open("rb") as file:
        if image := identify_image(file):
            return decode_photo(image, file)
        raise AurartError(f"{path}: {not_a_photo(file)}")


def decode_photo(image: Image.Image, file: BinaryIO) -> Photo:
    """Decode the main picture alone. An MPO is a JPEG with more pictures after it, which would show the bare face."""
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        full_colour = JpegImagePlugin.get_sampling(image) == 0
        return replace(_decode_jpeg(image, file), quality=_jpeg_quality(image), full_colour=full_colour)
    return decode(image, str(image.format))


def _decode_jpeg(image: Image.Image, file: BinaryIO) -> Photo:
    """OpenCV decodes straight into an array, in half the time. Pillow takes other modes, and names any damage."""
    file.seek(0)
    pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_COLOR_RGB) if image.mode == "RGB" else None
    if pixels is None:
        return decode(image, "JPEG")
    convert = conversion_to_srgb(image.info.get("icc_profile"), "RGB")
    return Photo(convert(pixels) if convert else pixels, "JPEG")


def _jpeg_quality(image: JpegImagePlugin.JpegImageFile) -> int:
    """The nearest standard quality. The photo's own tables would tell which camera took it."""
    percent = 100 * np.mean(image.quantization[min(image.quantization)]) / STANDARD_TABLE_MEAN
    quality = 5000 / percent if percent > 100 else 100 - percent / 2
    return max(round(quality), LOWEST_JPEG_QUALITY)


def decode(image: Image.Image, file_format: str) -> Photo:
    ImageOps.exif_transpose(image, in_place=True)
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):
        raise ValueError("32-bit pixels are not supported")
    alpha = np.asarray(image.convert("RGBA").getchannel("A")) if image.has_transparency_data else None
    if image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("L") if image.mode == "LA" else image.convert("RGBA").convert("RGB")
    if convert := conversion_to_srgb(profile, image.mode):
        pixels = convert(np.asarray(image))
    else:
        pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    if alpha is not None:
        # What full transparency hides may be a face, and anyone can uncover it.
        pixels = cv2.bitwise_and(pixels, pixels, mask=alpha)
    return Photo(pixels, file_format, alpha)
