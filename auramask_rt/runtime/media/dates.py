"""Reads when a photo or a clip was taken. It is parsed as a time, so that no other text can travel with it."""

from collections.abc import Mapping
from datetime import datetime

from PIL import Image
from PIL.ExifTags import IFD, Base

EXIF_FORMAT, VIDEO_FORMAT = "%Y:%m:%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S"
VIDEO_KEY = "creation_time"


def photo_capture_time(image: Image.Image) -> datetime | None:
    """Return the camera's clock time from the EXIF. The time zone is left out, since it tells roughly where."""
    try:
        exif = image.getexif()
        stated = exif.get_ifd(IFD.Exif).get(Base.DateTimeOriginal) or exif.get(Base.DateTimeOriginal)
        return datetime.strptime(stated.rstrip("\0 "), EXIF_FORMAT) if stated else None
    except Exception:  # Pillow reports damaged EXIF under many types, and the picture is sound without it
        return None


def exif_of(taken: datetime, file_format: str) -> Image.Exif:
    """Return EXIF that holds this capture time alone."""
    exif = Image.Exif()
    # Pillow can't write an EXIF directory into a compressed TIFF. TIFF/EP has the same tag in the main one.
    tags = exif if file_format == "TIFF" else exif.get_ifd(IFD.Exif)
    tags[Base.DateTimeOriginal] = taken.isoformat(" ").replace("-", ":")
    return exif


def video_capture_time(metadata: Mapping[str, str]) -> dict[str, str]:
    """Return the metadata for a video's copy: the capture time alone, in UTC, or nothing."""
    try:
        return {VIDEO_KEY: datetime.strptime(metadata.get(VIDEO_KEY, "")[:19], VIDEO_FORMAT).isoformat() + "Z"}
    except ValueError:
        return {}
