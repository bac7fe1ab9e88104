"""Photos in and out. An output is built from pixels alone, so nothing private can carry over."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.files import atomic_path

pillow_heif.register_heif_opener()

MAX_PIXELS = 200_000_000
Image.MAX_IMAGE_PIXELS = None  # `read_photo` holds its own limit, which a 200 MP phone camera fits

# High enough that saving leaves the protection as it was made.
SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 92},
    "PNG": {"compress_level": 3},
    "WEBP": {"quality": 92},
    "HEIF": {"quality": 60, "enc_params": {"preset": "ultrafast"}},
    "AVIF": {"quality": 85, "speed": 9},
    "TIFF": {"compression": "tiff_lzw"},
    "BMP": {},
}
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
}


@dataclass(frozen=True)
class Photo:
    pixels: np.ndarray
    """Upright sRGB, uint8."""
    format: str
    alpha: np.ndarray | None = None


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


def read_photo(path: Path) -> Photo:
    try:
        with Image.open(path, formats=list(SAVE_OPTIONS)) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"{image.width}x{image.height} is past the limit of {MAX_PIXELS // 10**6} megapixels")
            if image.format not in ("MPO", "HEIF") and getattr(image, "is_animated", False):
                raise ValueError("it has several frames or pages, and only still photos are supported")
            return _decode(image)
    except UnidentifiedImageError as error:
        raise AurartError(f"{path}: not a photo in a supported format ({', '.join(SAVE_OPTIONS)})") from error
    except Exception as error:  # decoders report damage under many types
        raise AurartError(f"{path}: can't be read: {getattr(error, 'strerror', None) or error}") from error


def _decode(image: Image.Image) -> Photo:
    # An MPO is a JPEG with more pictures after it, which would show the bare face.
    file_format = "JPEG" if image.format == "MPO" else str(image.format)
    ImageOps.exif_transpose(image, in_place=True)
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):
        raise ValueError("32-bit pixels are not supported")
    alpha = np.asarray(image.convert("RGBA").getchannel("A")) if image.has_transparency_data else None
    if image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("L") if image.mode == "LA" else image.convert("RGBA").convert("RGB")
    if profile:
        image = _to_srgb(image, ImageCms.ImageCmsProfile(io.BytesIO(profile)))
    pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    if alpha is not None:
        # What full transparency hides may be a face, and anyone can uncover it.
        pixels = cv2.bitwise_and(pixels, pixels, mask=alpha)
    return Photo(pixels, file_format, alpha)


def _to_srgb(image: Image.Image, profile: ImageCms.ImageCmsProfile) -> Image.Image:
    # Viewers too pass over a profile for another colour space, such as one left on a photo that was made grey.
    applies = profile.profile.xcolor_space.strip() == {"L": "GRAY"}.get(image.mode, image.mode)
    if not applies or (profile.profile.profile_description or "").startswith("sRGB"):
        return image
    return ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), image.mode, "RGB").apply(image)


def write_photo(photo: Photo, path: Path) -> None:
    image = Image.fromarray(photo.pixels)
    if photo.alpha is not None:
        image.putalpha(Image.fromarray(photo.alpha))
    try:
        with atomic_path(path) as partial:
            image.save(partial, photo.format, **SAVE_OPTIONS[photo.format])
    except (OSError, ValueError, RuntimeError) as error:
        raise AurartError(f"{path}: can't be written: {getattr(error, 'strerror', None) or error}") from error
