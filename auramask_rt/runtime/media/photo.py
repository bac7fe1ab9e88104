"""Reads photos."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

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
def open_image(path: Path) -> Iterator[Image.Image]:
    """Whatever goes wrong while it is open becomes an error that names the file."""
    try:
        with Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"{image.width}x{image.height} is past the limit of {MAX_PIXELS // 10**6} megapixels")
            yield image
    except UnidentifiedImageError as error:
        cause = "the file is empty" if not path.stat().st_size else f"not a photo in {', '.join(FORMATS)} format"
        raise AurartError(f"{path}: {cause}") from error
    except Exception as error:  # decoders report damage under many types
        raise AurartError(f"{path}: can't be read: {getattr(error, 'strerror', None) or error}") from error


def read_photo(path: Path) -> Photo:
    """The main picture alone. An MPO is a JPEG with more pictures after it, which would show the bare face."""
    with open_image(path) as image:
        if isinstance(image, JpegImagePlugin.JpegImageFile):
            full_colour = JpegImagePlugin.get_sampling(image) == 0
            return replace(_decode_jpeg(image, path), quality=_jpeg_quality(image), full_colour=full_colour)
        return decode(image, str(image.format))


def _decode_jpeg(image: Image.Image, path: Path) -> Photo:
    """OpenCV decodes straight into an array, in half the time. Pillow takes other modes, and names any damage."""
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB) if image.mode == "RGB" else None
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
