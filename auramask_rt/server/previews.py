"""The small pictures that the page shows. None of them is ever offered as a download."""

import io
from collections.abc import Sequence

import cv2
import numpy as np

from auramask_rt.runtime.choices import Box
from auramask_rt.runtime.faces.alignment import resample, shrunk
from auramask_rt.runtime.looks import load_look
from auramask_rt.runtime.media.photo import Photo
from auramask_rt.runtime.media.saving import save_photo

SCREEN_SIDE, TILE_SIDE = 2048, 160
TILE_REACH = 2.1
"""A tile's side, as a multiple of its face's."""


def as_jpeg(pixels: np.ndarray, quality: int = 90) -> bytes:
    """Encode a picture for the page."""
    file = io.BytesIO()
    save_photo(Photo(pixels, "JPEG", quality=quality, full_colour=True), file)
    return file.getvalue()


def for_screen(pixels: np.ndarray) -> np.ndarray:
    """Halve a picture, which is the quickest way to shrink it, until no side is past `SCREEN_SIDE`."""
    while max(pixels.shape[:2]) > SCREEN_SIDE and min(pixels.shape[:2]) >= 2:
        pixels = shrunk(pixels, 2)
    return pixels


def tile(pixels: np.ndarray, box: Box | None) -> np.ndarray:
    """Cut out a small square around a face, or with no `box` the middle of the picture."""
    size = np.array(pixels.shape[1::-1])
    corners = np.reshape(box or (0, 0, *size), (2, 2))
    side = min(TILE_REACH * np.ptp(corners, axis=0).max(), *size)
    corner, zoom = np.clip(corners.mean(axis=0) - side / 2, 0, size - side), TILE_SIDE / side
    return resample(pixels, np.column_stack([np.eye(2), -corner]) * zoom, (TILE_SIDE, TILE_SIDE))


def under_looks(pixels: np.ndarray, looks: Sequence[str]) -> np.ndarray:
    """Return a tile under each of `looks`, side by side."""
    small = cv2.resize(pixels, (TILE_SIDE, TILE_SIDE), interpolation=cv2.INTER_AREA)
    return np.hstack([load_look(name)(small) for name in looks])
