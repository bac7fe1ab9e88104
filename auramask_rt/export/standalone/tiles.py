"""Limits the costly work on each pixel to a fixed number of tiles, which are chosen where the faces are."""

from itertools import count
from math import ceil, gcd

import numpy as np

from auramask_rt.export.graphs import ops
from auramask_rt.export.graphs.faces import SHARPENING_REACH, Alignment
from auramask_rt.export.graphs.geometry import Points
from auramask_rt.export.graphs.tensor import Tensor
from auramask_rt.runtime.faces.alignment import CROP_SIZE

SMALLEST_SIDE = 16
# TensorRT's TopK gives no more.
MOST_TILES = 3840
FAR = 1e9


class Tiles:
    """Chooses square tiles that hold every pixel which `fields` change, up to the share `area` of the frame.

    Attributes:
        places: the tiles' pixels in the frame, as [tiles, pixels].
        overflow: whether the faces need more tiles than there are.
    """

    def __init__(self, size: tuple[int, int], area: float, fields: Tensor, alignment: Alignment) -> None:
        width, height = size
        side = next(
            each
            for each in count(SMALLEST_SIDE, SMALLEST_SIDE)
            if ceil(width / each) * ceil(height / each) * area <= MOST_TILES
        )
        # The last tile of a row or a column moves back until it fits.
        starts = (np.minimum(np.arange(0, length, side), length - side) for length in size)
        lefts, tops = (each.ravel() for each in np.meshgrid(*starts))
        needed = _touched(Points(lefts[None], tops[None]) + (side - 1) / 2, side, fields, alignment).astype(np.float32)
        _, chosen = ops.top_k(needed, ceil(len(lefts) * area))
        self.overflow = needed.sum() > len(chosen)
        down, across = np.indices((side, side)).reshape(2, -1)
        corners = Points(lefts, tops).map(lambda each: ops.take(each.astype(np.float32), chosen)[:, None])
        self.places = corners + Points(across, down)
        # Pixels are put back in runs, the longest that start alike in every row.
        self._run = gcd(width, side)
        firsts = ops.take((tops * width + lefts) // self._run, chosen)
        self._runs = firsts[:, None] + (down * width + across)[:: self._run] // self._run

    def paste(self, frame: Tensor, pixels: Tensor) -> Tensor:
        """Return `frame` [1, 3, height, width] with `pixels` [1, 3, tiles, pixels] at the tiles' places."""
        frame_runs, runs = (each.reshape(-1, self._run) for each in (frame, pixels))
        indices = self._runs.reshape(-1) + np.arange(3)[:, None] * (len(frame_runs) // 3)
        return frame_runs.apply("ScatterND", indices.reshape(-1, 1), runs).reshape(*frame.shape)


def _touched(middles: Points, side: int, fields: Tensor, alignment: Alignment) -> Tensor:
    """Tell for each tile whether it meets the part of any crop in which the fields are not zero."""
    changes, inverse = abs(fields).max(1), alignment.step.inverse()
    margin = (abs(inverse.x) + abs(inverse.y)) * (side / 2) + (SHARPENING_REACH + 1)
    middles, pixels = alignment.to_crop(middles), np.arange(CROP_SIZE)

    def within(places: Tensor, is_changed: Tensor) -> Tensor:
        first, last = (sign * ops.where(is_changed, sign * pixels, -FAR).max(2, keepdims=True) for sign in (-1, 1))
        return (places > first - margin) & (places < last + margin)

    return (within(middles.x, changes.max(1)[:, None] > 0) & within(middles.y, changes.max(2)[:, None] > 0)).any((0, 1))
