"""The steps that a look is compiled to. Each takes a band of pixels, and their positions along the gradient."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

LEVELS = 256
Positions = Callable[[], np.ndarray]
Stage = Callable[[np.ndarray, Positions], np.ndarray]


@dataclass(frozen=True)
class Radial:
    """A gradient that runs outward from `centre`, given as shares of the width and the height."""

    centre: tuple[float, float]

    def positions(self, height: int, width: int, rows: slice, columns: slice) -> np.ndarray:
        """Distance from the centre, as a level; the farthest corner has the last."""
        x, y = self.centre
        scale = (LEVELS - 1) / np.hypot(width * max(x, 1 - x), height * max(y, 1 - y))
        across = np.linspace(-x, 1 - x, width, dtype=np.float32)[columns] * np.float32(width * scale)
        down = np.linspace(-y, 1 - y, height, dtype=np.float32)[rows, None] * np.float32(height * scale)
        return cv2.convertScaleAbs(np.sqrt(across**2 + down**2))


@dataclass(frozen=True)
class Linear:
    """A gradient that runs across or down the picture."""

    is_horizontal: bool

    def positions(self, height: int, width: int, rows: slice, columns: slice) -> np.ndarray:
        """Distance from the left or the top, as a level."""
        levels = np.linspace(0, LEVELS - 1, width if self.is_horizontal else height).round().astype(np.uint8)
        return np.ascontiguousarray(
            np.broadcast_to(levels if self.is_horizontal else levels[:, None], (height, width))[rows, columns]
        )


Gradient = Radial | Linear


class Table:
    """A new value for each gradient position, old value and channel."""

    def __init__(self, table: np.ndarray) -> None:
        self.varies = bool((table != table[:1]).any())
        table = table if self.varies else table[:1]
        # One table for all channels is the quicker lookup.
        table = table if (table != table[..., :1]).any() else table[..., :1]
        self.entries = np.ascontiguousarray(table).reshape(1, -1, table.shape[-1])

    def __call__(self, band: np.ndarray, positions: Positions) -> np.ndarray:
        if self.varies:
            # Each value beside its position is a 16-bit index into the table.
            levels = cv2.cvtColor(positions(), cv2.COLOR_GRAY2RGB).reshape(len(band), -1)
            band = cv2.merge([band.reshape(len(band), -1), levels]).view("<u2").reshape(band.shape)
        return cv2.LUT(band, self.entries)


@dataclass(frozen=True)
class Matrix:
    """A mix of the three channels."""

    matrix: np.ndarray

    def __call__(self, band: np.ndarray, _: Positions) -> np.ndarray:
        return cv2.transform(band, self.matrix)


@dataclass(frozen=True)
class PillowStage:
    """A step that is neither a table nor a matrix, which pilgram2 itself runs."""

    operation: Callable[[Image.Image], Image.Image]

    def __call__(self, band: np.ndarray, _: Positions) -> np.ndarray:
        return np.asarray(self.operation(Image.fromarray(band)))
