"""Decodes a photo to the picture that a viewer shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import pillow_heif
from PIL import Image, JpegImagePlugin

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.media.colour import to_srgb
from auramask_rt.runtime.media.headers import decoding, identify_image, load_pixels, why_unidentified
from auramask_rt.runtime.media.presentation import Presentation, read_presentation
from auramask_rt.runtime.media.transparency import settle_transparency

# The mean of the JPEG standard's table for brightness, which is quality 50.
STANDARD_TABLE_MEAN = 57.625
# The protection is measured down to this.
LOWEST_JPEG_QUALITY = 50


@dataclass(frozen=True)
class Photo:
    """A decoded picture, and the little that its copy keeps of the file."""

    pixels: np.ndarray
    """Cropped and upright sRGB, uint8, of shape (height, width, 3). A cut-out's clear parts are white."""
    format: str
    """As Pillow names it."""
    alpha: np.ndarray | None = None
    """A cut-out's opacity. No face is drawn by it: see `transparency`."""
    quality: int | None = None
    """A JPEG's, to save it about as well as it came."""
    full_colour: bool = False
    """Whether a JPEG's colour is not subsampled."""
    taken: datetime | None = None
    """The capture time, if the copy is to keep it."""


def read_photo(path: Path) -> Photo:
    """Decode a photo, or an animation's first frame, as a viewer shows it."""
    with decoding(path), path.open("rb") as file:
        if image := identify_image(file):
            return decode_photo(image, file)
        raise AurartError(f"{path}: {why_unidentified(file)}")


def decode_photo(image: Image.Image, file: BinaryIO) -> Photo:
    """Decode the main picture of `image`, which was opened from `file`. Any others are left behind."""
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        full_colour = JpegImagePlugin.get_sampling(image) == 0
        return Photo(_decode_jpeg(image, file), "JPEG", quality=_jpeg_quality(image), full_colour=full_colour)
    if image.format == "PNG":
        load_pixels(image)  # its EXIF may come after its pixels
    shown = read_presentation(image, file)
    is_hdr_heif = image.format == "HEIF" and not shown.profile and shown.colour_space and shown.colour_space.hdr_curve
    photo = _decode_hdr_heif(file, shown) if is_hdr_heif else decode_frame(image, shown)
    return with_safe_alpha([photo])[0]


def decode_frame(image: Image.Image, shown: Presentation) -> Photo:
    """Decode the current frame of `image`. Its alpha channel is as stored, and has yet to pass `with_safe_alpha`."""
    load_pixels(image)
    file_format, alpha = str(image.format), None
    if image.mode.startswith("I;16"):
        levels = np.asarray(image)
        if "transparency" in image.info:
            alpha = (levels != image.info["transparency"]) * np.uint8(255)
        image = Image.fromarray((levels >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):
        raise ValueError("32-bit pixels are not supported")
    elif image.has_transparency_data:
        mode, image = "L" if image.mode in ("L", "LA") else "RGB", image.convert("RGBA")
        alpha, image = np.asarray(image.getchannel("A")), image.convert(mode)
    elif image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("RGB")
    pixels = to_srgb(shown.arrange(np.asarray(image)), image.mode, shown.profile, shown.colour_space)
    return Photo(pixels, file_format, None if alpha is None else shown.arrange(alpha))


def with_safe_alpha(frames: Sequence[Photo]) -> list[Photo]:
    """Keep the transparency of all these frames if none draws a face with it, and else flatten them all."""
    if all(frame.alpha is None for frame in frames):
        return list(frames)
    opaque = np.full(frames[0].pixels.shape[:2], 255, np.uint8)
    layers = settle_transparency([(each.pixels, opaque if each.alpha is None else each.alpha) for each in frames])
    return [replace(frame, pixels=pixels, alpha=alpha) for frame, (pixels, alpha) in zip(frames, layers, strict=True)]


def _decode_jpeg(image: Image.Image, file: BinaryIO) -> np.ndarray:
    """OpenCV decodes straight into an array, in half the time. Pillow takes other modes, and names any damage."""
    shown, flags = read_presentation(image, file), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    file.seek(0)
    pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), flags) if image.mode == "RGB" else None
    if pixels is None:
        return decode_frame(image, shown).pixels
    pixels = shown.arrange(pixels)  # frees the stored pixels before the next copy is made
    return to_srgb(pixels, "RGB", shown.profile, shown.colour_space)


def _decode_hdr_heif(file: BinaryIO, shown: Presentation) -> Photo:
    """Through Pillow there would be only 8 bits of HDR's wide range, and skies would show bands."""
    file.seek(0)
    stored = np.asarray(pillow_heif.open_heif(file, convert_hdr_to_8bit=False))
    stored = np.atleast_3d(stored.astype(np.uint16) * 257 if stored.dtype == np.uint8 else stored)
    colours = stored[..., :3] if stored.shape[2] >= 3 else stored[..., [0, 0, 0]]
    alpha = (stored[..., -1] >> 8).astype(np.uint8) if stored.shape[2] in (2, 4) else None
    return Photo(to_srgb(colours, "RGB", None, shown.colour_space), "HEIF", alpha)


def _jpeg_quality(image: JpegImagePlugin.JpegImageFile) -> int:
    """Return the nearest standard quality. The photo's own tables would tell which camera took it."""
    percent = 100 * np.mean(image.quantization[min(image.quantization)]) / STANDARD_TABLE_MEAN
    quality = 5000 / percent if percent > 100 else 100 - percent / 2
    return max(round(quality), LOWEST_JPEG_QUALITY)
