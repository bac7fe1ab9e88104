"""Photos in and out. An output is built from pixels alone, so nothing private can carry over."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageOps, JpegImagePlugin, UnidentifiedImageError

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.files import output_path

pillow_heif.register_heif_opener()

MAX_PIXELS = 200_000_000
Image.MAX_IMAGE_PIXELS = None  # `open_image` holds its own limit, which a 200 MP phone camera fits

# High enough that saving leaves the protection as it was made.
SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 92},
    "PNG": {"compress_level": 3},
    "WEBP": {"quality": 92},
    "HEIF": {"quality": 60, "enc_params": {"preset": "ultrafast"}},
    "AVIF": {"quality": 85, "speed": 9},
    "TIFF": {"compression": "tiff_lzw"},
    "BMP": {},
    "GIF": {},
}
# The mean of the JPEG standard's table for brightness, which is quality 50.
STANDARD_TABLE_MEAN = 57.625
# The protection is measured down to this.
LOWEST_JPEG_QUALITY = 50
SUFFIXES = {
    ".jpg",
    ".jpeg",
    ".jpe",
    ".jfif",
    ".mpo",
    ".png",
    ".webp",
    ".heic",
    ".heif",
    ".avif",
    ".tif",
    ".tiff",
    ".bmp",
    ".gif",
    ".apng",
    ".hif",
}


@dataclass(frozen=True)
class Photo:
    pixels: np.ndarray
    """Upright sRGB, uint8."""
    format: str
    alpha: np.ndarray | None = None
    options: dict[str, int] = field(default_factory=dict)
    """For the encoder, to save it about as well as it came."""

    def to_image(self) -> Image.Image:
        image = Image.fromarray(self.pixels)
        if self.alpha is not None:
            image.putalpha(Image.fromarray(self.alpha))
        # Pillow would reduce a picture with alpha to a coarse palette, and band the face.
        return _to_palette(image) if self.format == "GIF" else image


def _to_palette(image: Image.Image) -> Image.Image:
    reduced = image.convert("RGB").quantize(255)
    if image.mode == "RGBA":
        reduced.putpalette([*(reduced.getpalette() or []), *[0] * 768][:768])
        reduced.paste(255, mask=image.getchannel("A").point(lambda level: 255 * (level < 128)))
        reduced.info["transparency"] = 255
    return reduced


def find_files(folder: Path) -> list[Path]:
    """Every file under `folder` that is not hidden."""
    visible = (path for path in folder.rglob("*") if not any(p.startswith(".") for p in path.relative_to(folder).parts))
    return sorted(path for path in visible if not path.is_dir())


def find_photos(folder: Path) -> list[Path]:
    return [path for path in find_files(folder) if path.suffix.lower() in SUFFIXES]


def photos_in(folders: list[Path]) -> list[Path]:
    paths = []
    for folder in folders:
        if not folder.is_dir() or not (found := find_photos(folder)):
            raise AurartError(f"{folder}: not a folder with photos in it")
        paths += found
    return paths


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Whatever goes wrong while it is open becomes an error that names the file."""
    try:
        with Image.open(path, formats=list(SAVE_OPTIONS)) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"{image.width}x{image.height} is past the limit of {MAX_PIXELS // 10**6} megapixels")
            yield image
    except UnidentifiedImageError as error:
        cause = "the file is empty" if not path.stat().st_size else f"not a photo in {', '.join(SAVE_OPTIONS)} format"
        raise AurartError(f"{path}: {cause}") from error
    except Exception as error:  # decoders report damage under many types
        raise AurartError(f"{path}: can't be read: {getattr(error, 'strerror', None) or error}") from error


def read_photo(path: Path) -> Photo:
    """The main picture alone. An MPO is a JPEG with more pictures after it, which would show the bare face."""
    with open_image(path) as image:
        if isinstance(image, JpegImagePlugin.JpegImageFile):
            return replace(_decode_jpeg(image, path), options=_jpeg_options(image))
        return decode(image, str(image.format))


def _decode_jpeg(image: Image.Image, path: Path) -> Photo:
    """OpenCV decodes straight into an array, in half the time. Pillow takes other modes, and names any damage."""
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB) if image.mode == "RGB" else None
    if pixels is None:
        return decode(image, "JPEG")
    transform = _to_srgb(image.info.get("icc_profile"), "RGB")
    return Photo(np.asarray(transform.apply(Image.fromarray(pixels))) if transform else pixels, "JPEG")


def _jpeg_options(image: JpegImagePlugin.JpegImageFile) -> dict[str, int]:
    """The nearest standard quality. The photo's own tables would tell which camera took it."""
    percent = 100 * np.mean(image.quantization[min(image.quantization)]) / STANDARD_TABLE_MEAN
    quality = 5000 / percent if percent > 100 else 100 - percent / 2
    full_colour = JpegImagePlugin.get_sampling(image) == 0
    return {"quality": max(round(quality), LOWEST_JPEG_QUALITY), "subsampling": 0 if full_colour else 2}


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
    if transform := _to_srgb(profile, image.mode):
        image = transform.apply(image)
    pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    if alpha is not None:
        # What full transparency hides may be a face, and anyone can uncover it.
        pixels = cv2.bitwise_and(pixels, pixels, mask=alpha)
    return Photo(pixels, file_format, alpha)


@lru_cache(8)
def _to_srgb(content: bytes | None, mode: str) -> ImageCms.ImageCmsTransform | None:
    if not content:
        return None
    profile = ImageCms.ImageCmsProfile(io.BytesIO(content))
    # Viewers too pass over a profile for another colour space, such as one left on a photo that was made grey.
    applies = profile.profile.xcolor_space.strip() == {"L": "GRAY"}.get(mode, mode)
    if not applies or (profile.profile.profile_description or "").startswith("sRGB"):
        return None
    # Without its cache of one pixel, threads can share a transform.
    return ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE)


def save_photo(photo: Photo, path: Path, **more: Any) -> None:
    try:
        photo.to_image().save(path, photo.format, **SAVE_OPTIONS[photo.format] | photo.options | more)
    except (ValueError, RuntimeError) as error:
        raise OSError(str(error)) from error


def write_photo(photo: Photo, path: Path) -> None:
    with output_path(path) as partial:
        save_photo(photo, partial)
