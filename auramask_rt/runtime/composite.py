"""Puts a face's change back on the full-size picture."""

import cv2
import numpy as np

from auramask_rt.runtime.align import CROP_SIZE, footprint, resample, scale_of

# A large face is worked in bands of this many pixels, which stay in the processor's cache.
BAND_PIXELS = 1 << 16


def apply_change(image: np.ndarray, change: np.ndarray, to_crop: np.ndarray) -> None:
    """Change `image` in place. `to_crop` is the matrix that cut the crop which `change` was made for.

    `change` gives each crop pixel a shift across and down (in crop pixels), a gain and an offset. Only these smooth
    fields are enlarged. They move and shade the picture's own pixels, so a large face stays sharp.
    """
    left, top, right, bottom = footprint(to_crop, (CROP_SIZE, CROP_SIZE), image.shape)
    region = image[top:bottom, left:right]
    source = region.copy()
    to_region = cv2.invertAffineTransform(to_crop)
    to_region[:, 2] -= (left, top)
    units = np.diag([1.0, 1, 1, 255])
    units[:2, :2] = to_region[:, :2]
    fields = cv2.transform(change, units)
    height, width = region.shape[:2]
    # A face smaller than its crop is one band, since `resample` then averages over neighbouring rows.
    rows = max(BAND_PIXELS // width, 1) if scale_of(to_region) > 1 else height
    grid = np.dstack(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(rows, dtype=np.float32)))
    for start in range(0, height, rows):
        band = region[start : start + rows]
        to_band = to_region - [[0, 0, 0], [0, 0, start]]
        across, down, gain, offset = cv2.split(resample(fields, to_band, (width, len(band)), cv2.BORDER_CONSTANT))
        positions = cv2.merge([across, down + start]) + grid[: len(band)]
        warped = cv2.remap(source, positions, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        gain += 1
        band[:] = cv2.merge([cv2.add(plane * gain, offset, dtype=cv2.CV_8U) for plane in cv2.split(warped)])
