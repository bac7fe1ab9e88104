"""Saves photos. An output is built from pixels alone, so nothing private can carry over."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from auramask_rt.runtime.files import output_path
from auramask_rt.runtime.media.clip import Target
from auramask_rt.runtime.media.dates import exif_of
from auramask_rt.runtime.media.photo import Photo

# High enough that saving leaves the protection as it was made.
JPEG_QUALITY = 92
# EXIF follows the start marker and the JFIF segment.
JPEG_HEADER_BYTES, JPEG_EXIF_MARKER = 20, b"\xff\xe1"
PILLOW_OPTIONS: dict[str, dict[str, Any]] = {
    "PNG": {"compress_level": 3},
    "WEBP": {"quality": 92, "method": 2},
    "HEIF": {"quality": 60, "enc_params": {"preset": "ultrafast"}},
    "AVIF": {"quality": 85, "speed": 9},
    "TIFF": {"compression": "tiff_lzw"},
}
# One HEVC picture can't hold the largest photos, so those past this side are tiled, as phones do.
# A file may have 1,000 tiles.
HEIF_LARGEST_SIDE, HEIF_TILE_SIDE = 4096, 1024


def write_photo(photo: Photo, path: Path) -> None:
    """Save a photo so that `path` appears only when it is whole."""
    with output_path(path) as partial:
        save_photo(photo, partial)


def save_photo(photo: Photo, target: Target, **more: Any) -> None:
    """Encode a photo in its own format, with `more` of Pillow's options. A failure raises `OSError`."""
    if photo.format == "JPEG":
        _save_jpeg(photo, target)
        return
    if photo.taken:
        more |= {"exif": exif_of(photo.taken, photo.format).tobytes()}
    if photo.format == "HEIF" and max(photo.pixels.shape) > HEIF_LARGEST_SIDE:
        more |= {"tile_size": HEIF_TILE_SIDE}
    try:
        as_image(photo).save(target, photo.format, **PILLOW_OPTIONS.get(photo.format, {}) | more)
    except (ValueError, RuntimeError) as error:
        raise OSError(str(error)) from error


def _save_jpeg(photo: Photo, target: Target) -> None:
    """Pillow would take as long to copy the pixels as to encode them."""
    sampling = cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444 if photo.full_colour else cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420
    options = [cv2.IMWRITE_JPEG_QUALITY, photo.quality or JPEG_QUALITY, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling]
    works, content = cv2.imencode(".jpg", cv2.cvtColor(photo.pixels, cv2.COLOR_RGB2BGR), options)
    if not works:
        raise OSError("it can't be encoded as a JPEG")
    encoded: bytes | memoryview = content.data
    if photo.taken:
        exif = exif_of(photo.taken, photo.format).tobytes()
        segment = JPEG_EXIF_MARKER + (len(exif) + 2).to_bytes(2, "big") + exif
        encoded = b"".join([encoded[:JPEG_HEADER_BYTES], segment, encoded[JPEG_HEADER_BYTES:]])
    (target.write_bytes if isinstance(target, Path) else target.write)(encoded)


def as_image(photo: Photo) -> Image.Image:
    """Return a photo as the Pillow image to save in its format."""
    if photo.alpha is None:
        image = Image.fromarray(photo.pixels)
    else:
        image = Image.fromarray(np.dstack([cv2.copyTo(photo.pixels, photo.alpha), photo.alpha]))
    # Pillow would reduce a picture with alpha to a coarse palette, and band the face.
    return _to_palette(image) if photo.format == "GIF" else image


def _to_palette(image: Image.Image) -> Image.Image:
    reduced = image.convert("RGB").quantize(255)
    if image.mode == "RGBA":
        reduced.putpalette([*(reduced.getpalette() or []), *[0] * 768][:768])
        reduced.paste(255, mask=image.getchannel("A").point(lambda level: 255 * (level < 128)))
        reduced.info["transparency"] = 255
    return reduced
