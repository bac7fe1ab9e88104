"""Gathers what an image file tells a viewer to do with its stored pixels: crop them, turn them, read their colours."""

import struct
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image

from auramask_rt.runtime.media.boxes import avif_properties, clean_aperture
from auramask_rt.runtime.media.colour_spaces import ADOBE_RGB, BT709, PRIMARIES, ColourSpace

# For each EXIF orientation: whether to transpose, and then OpenCV's code for the flip.
TURNS = {2: (False, 1), 3: (False, -1), 4: (False, 0), 5: (True, None), 6: (True, 1), 7: (True, -1), 8: (True, 0)}
EXIF_SRGB, EXIF_ADOBE_RGB = 1, 2


@dataclass(frozen=True)
class Presentation:
    """How a viewer gets from a file's stored pixels to the picture."""

    crop: tuple[slice, slice] = (slice(None), slice(None))
    """The rows and the columns that are shown, before any turn."""
    orientation: int = 1
    """As EXIF numbers it."""
    profile: bytes | None = None
    colour_space: ColourSpace | None = None
    """Counts where there is no usable ICC `profile`."""

    def arrange(self, pixels: np.ndarray) -> np.ndarray:
        """Crop and turn stored pixels, or their alpha channel."""
        return turned(pixels[self.crop], self.orientation)


def turned(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Turn and mirror pixels as an EXIF orientation from 1 to 8 says. The result is contiguous."""
    transpose, flip = TURNS.get(orientation, (False, None))
    if not transpose:
        return np.ascontiguousarray(pixels) if flip is None else cv2.flip(pixels, flip)
    pixels = cv2.transpose(pixels)
    return pixels if flip is None else cv2.flip(pixels, flip, pixels)


def read_presentation(image: Image.Image, file: BinaryIO) -> Presentation:
    """Read how `image`, which was opened from `file`, is shown. Pillow turns a TIFF itself, and libheif a HEIC."""
    orientation, is_adobe_rgb = _read_exif(image)
    stated = Presentation(
        orientation=orientation,
        profile=image.info.get("icc_profile"),
        colour_space=ADOBE_RGB if is_adobe_rgb else None,
    )
    if image.format == "AVIF":
        return _with_avif_properties(stated, image, file)
    if image.format == "PNG":
        return _with_png_colours(stated, image.info, file)
    if nclx := image.info.get("nclx_profile"):
        space = ColourSpace.from_codes(nclx["color_primaries"], nclx["transfer_characteristics"])
        return replace(stated, colour_space=space)
    return stated


def _read_exif(image: Image.Image) -> tuple[int, bool]:
    """Return the orientation, and whether the camera was set to Adobe RGB. Viewers ignore EXIF that is damaged."""
    orientation, is_adobe_rgb = 1, False
    with suppress(Exception):  # Pillow reports damage under many types
        exif = Image.Exif()
        if image.format == "TIFF":
            exif = image.getexif()
        elif content := image.info.get("exif"):
            exif.load(content)
            orientation = int(exif.get(ExifTags.Base.Orientation, 1))
        space = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.ColorSpace)
        # Cameras follow DCF 2.0, which embeds no profile and marks the file as "R03".
        is_adobe_rgb = space == EXIF_ADOBE_RGB or (
            space not in (None, EXIF_SRGB)
            and exif.get_ifd(ExifTags.IFD.Interop).get(ExifTags.Interop.InteropIndex) == "R03"
        )
    return orientation, is_adobe_rgb


def _with_avif_properties(stated: Presentation, image: Image.Image, file: BinaryIO) -> Presentation:
    file.seek(0)
    for kind, content in avif_properties(file.read(), animated=getattr(image, "is_animated", False)):
        if kind == b"clap":
            stated = replace(stated, crop=clean_aperture(content, *image.size))
        elif kind == b"colr" and content[:4] == b"nclx":
            stated = replace(stated, colour_space=ColourSpace.from_codes(*struct.unpack_from(">HH", content, 4)))
    return stated


def _with_png_colours(stated: Presentation, info: dict[Any, Any], file: BinaryIO) -> Presentation:
    """By PNG's own order: the cICP chunk, the ICC profile, the sRGB chunk, and last the gAMA and cHRM chunks."""
    if codes := _png_chunk(file, b"cICP"):
        return replace(stated, profile=None, colour_space=ColourSpace.from_codes(*codes[:2]))
    if "srgb" in info or not info.get("gamma"):
        return stated
    # Many programs write sRGB as its primaries and a gamma of 2.2.
    gamma = None if abs(1 / info["gamma"] - 2.2) < 0.05 else 1 / info["gamma"]
    primaries = info.get("chromaticity", ())
    if len(primaries) != 8 or not all(0 < each < 1 for each in primaries):
        primaries = PRIMARIES[BT709]
    return replace(stated, colour_space=ColourSpace(primaries, gamma))


def _png_chunk(file: BinaryIO, wanted: bytes) -> bytes | None:
    """Find a chunk that comes before the pixels. Pillow keeps none that it doesn't know."""
    position, at, found = file.tell(), 8, None
    while not found:
        file.seek(at)
        length, kind = struct.unpack(">I4s", file.read(8))
        if kind == b"IDAT":
            break
        found, at = file.read(length) if kind == wanted else None, at + length + 12
    file.seek(position)
    return found
