"""Puts a face's change back on the full-size picture, in place.

`to_crop` is always the matrix that cut the crop which the change was made for.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from auramask_rt.runtime.align import footprint, resample, scale_of

# A large face is worked in bands of this many pixels, which stay in the processor's cache.
BAND_PIXELS = 1 << 16
RESAMPLING_BLUR = cv2.getGaussianKernel(5, 0.8)


def soft_oval(height: int, width: int, fade: float = 0.25) -> np.ndarray:
    """One over the middle and zero along the edge, so that no seam can show."""
    radius = (np.abs(np.linspace(-1, 1, width)) ** 3 + np.abs(np.linspace(-1, 1, height)[:, None]) ** 3) ** (1 / 3)
    inside = np.clip((0.98 - radius) / fade, 0, 1)
    return (inside * inside * (3 - 2 * inside)).astype(np.float32)


def apply_fields(image: np.ndarray, fields: np.ndarray, to_crop: np.ndarray) -> None:
    """`fields` gives each crop pixel a shift across and down (in crop pixels), a gain and an offset.

    Only these smooth fields are enlarged. They move and shade the picture's own pixels, so a large face stays sharp.
    """
    region, to_region = _region(image, fields, to_crop)
    source = region.copy()
    units = np.diag([1.0, 1, 1, 255])
    units[:2, :2] = to_region[:, :2]
    columns = np.arange(region.shape[1], dtype=np.float32)
    for start, band, enlarged in _bands(region, cv2.transform(fields, units), to_region):
        across, down, gain, offset = cv2.split(enlarged)
        across += columns
        down += np.arange(start, start + len(band), dtype=np.float32)[:, None]
        warped = cv2.remap(source, across, down, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        gain += 1
        band[:] = cv2.merge([cv2.add(plane * gain, offset, dtype=cv2.CV_8U) for plane in cv2.split(warped)])


def add_change(image: np.ndarray, change: np.ndarray, to_crop: np.ndarray) -> None:
    """`change` gives each crop pixel the levels of red, green and blue to add."""
    region, to_region = _region(image, change, to_crop)
    for _, band, enlarged in _bands(region, change, to_region):
        band[:] = cv2.add(band, enlarged, dtype=cv2.CV_8U)


def _region(image: np.ndarray, change: np.ndarray, to_crop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    left, top, right, bottom = footprint(to_crop, (change.shape[1], change.shape[0]), image.shape)
    to_region = cv2.invertAffineTransform(to_crop)
    to_region[:, 2] -= (left, top)
    return image[top:bottom, left:right], to_region


def _bands(
    region: np.ndarray, change: np.ndarray, to_region: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each band's first row, its pixels, and the change at its size."""
    # Enlarging a change blurs it, and so does a recogniser that shrinks the face again. This makes up for both.
    change = cv2.addWeighted(change, 2, cv2.sepFilter2D(change, -1, RESAMPLING_BLUR, RESAMPLING_BLUR), -1, 0)
    height, width = region.shape[:2]
    # A face smaller than its crop is one band, since `resample` then averages over neighbouring rows.
    rows = max(BAND_PIXELS // width, 1) if scale_of(to_region) > 1 else height
    for start in range(0, height, rows):
        band = region[start : start + rows]
        to_band = to_region - [[0, 0, 0], [0, 0, start]]
        yield start, band, resample(change, to_band, (width, len(band)), cv2.BORDER_CONSTANT)
