"""Puts a face's change back on the full-size picture, in place.

`to_crop` is always the matrix that cut the crop which the change was made for.
"""

from collections.abc import Callable

import cv2
import numpy as np

from auramask_rt.runtime.faces.alignment import footprint, resample, scale_of
from auramask_rt.runtime.parallel import in_bands

RESAMPLING_BLUR = cv2.getGaussianKernel(5, 0.8)


def soft_oval(height: int, width: int, fade: float = 0.25) -> np.ndarray:
    """Make a mask that is one over the middle and zero along the edge, so that no seam can show."""
    radius = (np.abs(np.linspace(-1, 1, width)) ** 3 + np.abs(np.linspace(-1, 1, height)[:, None]) ** 3) ** (1 / 3)
    inside = np.clip((0.98 - radius) / fade, 0, 1)
    return (inside * inside * (3 - 2 * inside)).astype(np.float32)


def without_margins(change: np.ndarray, to_crop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Trim the rows and columns in which `change` is zero, and return the rest with the matrix that leads to it."""
    left, top, width, height = cv2.boundingRect(cv2.bitwise_not(cv2.inRange(change, (0,) * 4, (0,) * 4)))
    margin = len(RESAMPLING_BLUR) // 2 + 1
    rows, columns = (
        slice(max(start - margin, 0), start + size + margin) for start, size in ((top, height), (left, width))
    )
    return change[rows, columns], to_crop - [[0, 0, columns.start], [0, 0, rows.start]]


def apply_fields(image: np.ndarray, fields: np.ndarray, to_crop: np.ndarray) -> None:
    """Change `image` by `fields`: for each crop pixel a shift across and down (in crop pixels), a gain and an offset.

    Only these smooth fields are enlarged. They move and shade the picture's own pixels, so a large face stays sharp.
    """
    region, to_region = _region(image, fields, to_crop)
    source = region.copy()
    units = np.diag([1.0, 1, 1, 255])
    units[:2, :2] = to_region[:, :2]
    columns = np.arange(region.shape[1], dtype=np.float32)

    def changed(rows: slice, enlarged: np.ndarray) -> np.ndarray:
        across, down, gain, offset = cv2.split(enlarged)
        across += columns
        down += np.arange(rows.start, rows.stop, dtype=np.float32)[:, None]
        warped = cv2.remap(source, across, down, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        gain += 1
        planes = [cv2.add(plane * gain, offset, dtype=cv2.CV_8U) for plane in cv2.split(warped)]
        return cv2.merge(planes)

    _fill(region, cv2.transform(fields, units), to_region, changed)


def add_change(image: np.ndarray, change: np.ndarray, to_crop: np.ndarray) -> None:
    """Add `change`, which gives each crop pixel levels of red, green and blue, to `image`."""
    region, to_region = _region(image, change, to_crop)
    _fill(region, change, to_region, lambda rows, enlarged: cv2.add(region[rows], enlarged, dtype=cv2.CV_8U))


def add_difference(image: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return `image` plus what turned `before` into `after`."""
    return cv2.add(image, cv2.subtract(after, before, dtype=cv2.CV_16S), dtype=cv2.CV_8U)


def _region(image: np.ndarray, change: np.ndarray, to_crop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    left, top, right, bottom = footprint(to_crop, (change.shape[1], change.shape[0]), image.shape)
    to_region = cv2.invertAffineTransform(to_crop)
    to_region[:, 2] -= (left, top)
    return image[top:bottom, left:right], to_region


def _fill(
    region: np.ndarray, change: np.ndarray, to_region: np.ndarray, changed: Callable[[slice, np.ndarray], np.ndarray]
) -> None:
    """`changed` takes some of the region's rows, and the change at their size."""
    # Enlarging a change blurs it, and so does a recogniser that shrinks the face again. This makes up for both.
    change = cv2.addWeighted(change, 2, cv2.sepFilter2D(change, -1, RESAMPLING_BLUR, RESAMPLING_BLUR), -1, 0)

    def band(rows: slice) -> np.ndarray:
        to_band, size = to_region - [[0, 0, 0], [0, 0, rows.start]], (region.shape[1], rows.stop - rows.start)
        return changed(rows, resample(change, to_band, size, cv2.BORDER_CONSTANT))

    if scale_of(to_region) > 1:
        in_bands(band, region)
    else:  # `resample` then averages over neighbouring rows
        region[:] = band(slice(0, len(region)))
