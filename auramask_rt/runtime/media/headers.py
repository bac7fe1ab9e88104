"""Reads an image's header with Pillow, and holds the limit on its size."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import pillow_heif
from PIL import Image, UnidentifiedImageError

from auramask_rt.runtime.errors import AurartError

pillow_heif.register_heif_opener()

FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF")
MAX_PIXELS = 200_000_000
"""The largest photo that is read, which a 200 MP phone camera fits. It also bounds an animation's frames together."""
_limit_lock = threading.RLock()


@contextmanager
def decoding(name: Path | str) -> Iterator[None]:
    """Turn whatever goes wrong inside the block into an error that names the file."""
    try:
        yield
    except AurartError:
        raise
    except Exception as error:  # decoders report damage under many types
        raise AurartError(f"{name}: can't be read: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def size_limit() -> Iterator[None]:
    """Make Pillow refuse images past `MAX_PIXELS` inside the block.

    Pillow has only one limit for the whole process, so keep the block short. The program's own is then put back.
    """
    with _limit_lock, warnings.catch_warnings():
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
        try:
            yield
        except (Image.DecompressionBombWarning, Image.DecompressionBombError) as error:
            raise ValueError(f"it is past the limit of {MAX_PIXELS // 10**6} megapixels") from error
        finally:
            Image.MAX_IMAGE_PIXELS = usual


def identify_image(file: BinaryIO) -> Image.Image | None:
    """Read an image's header, or return None if the file is no sound image in any of `FORMATS`."""
    try:
        with size_limit():
            return Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        return None


def load_pixels(image: Image.Image) -> None:
    """Decode an image from `identify_image`. Some formats check Pillow's own limit again at this point."""
    with _limit_lock:
        is_past_usual_limit = image.width * image.height > (Image.MAX_IMAGE_PIXELS or MAX_PIXELS) // 2
    if is_past_usual_limit:
        with size_limit():
            image.load()
    image.load()


def why_unidentified(file: BinaryIO) -> str:
    """Say why `identify_image` found no image. `Image.open` keeps its decoders' reasons to itself."""
    file.seek(0)
    head = file.read(16)
    for name in FORMATS:
        read_header, begins_alike = Image.OPEN[name]
        if begins_alike and begins_alike(head):
            try:
                file.seek(0)
                read_header(file, "")
            except Exception as error:  # decoders report damage under many types
                return f"can't be read: this {name} file is damaged, or breaks its format's rules ({error})"
    return f"not a photo in {', '.join(FORMATS)} format" if file.seek(0, os.SEEK_END) else "the file is empty"


def usual_suffix(image: Image.Image) -> str:
    """Return the usual suffix of the format in which a copy of `image` is written."""
    return {"JPEG": ".jpg", "MPO": ".jpg", "HEIF": ".heic"}.get(str(image.format), f".{image.format}".lower())
