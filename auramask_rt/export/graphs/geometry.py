"""Points in a graph, and the sampling of pictures at them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from auramask_rt.export.graphs import ops
from auramask_rt.export.graphs.tensor import Tensor

# Keeps the arithmetic of an empty face slot finite.
TINY = 1e-9


@dataclass(frozen=True)
class Points:
    """Points as complex numbers, so that a product turns and scales them. `x` and `y` are tensors or arrays.

    No coordinate goes through a matrix product, which a GPU may do in TF32: that is a whole pixel off at 2048.
    """

    x: Any
    y: Any

    @classmethod
    def of_pixels(cls, height: int, width: int) -> "Points":
        """Return the places of a picture's pixels, as a row and a column that broadcast to it."""
        return cls(np.arange(width, dtype=np.float32)[None], np.arange(height, dtype=np.float32)[:, None])

    def map(self, function: Callable[[Any], Any]) -> "Points":
        """Apply `function` to both coordinates."""
        return Points(function(self.x), function(self.y))

    def __getitem__(self, index: Any) -> "Points":
        return Points(self.x[index], self.y[index])

    def __add__(self, other: Any) -> "Points":
        other = other if isinstance(other, Points) else Points(other, other)
        return Points(self.x + other.x, self.y + other.y)

    def __sub__(self, other: Any) -> "Points":
        other = other if isinstance(other, Points) else Points(other, other)
        return Points(self.x - other.x, self.y - other.y)

    def __mul__(self, other: Any) -> "Points":
        if not isinstance(other, Points):
            return Points(self.x * other, self.y * other)
        return Points(self.x * other.x - self.y * other.y, self.x * other.y + self.y * other.x)

    def conjugate(self) -> "Points":
        """Mirror the points in the x axis, which reverses a turn."""
        return Points(self.x, -self.y)

    def length(self) -> Any:
        """Return each point's distance from the origin, which is never quite zero."""
        return ops.sqrt(self.x * self.x + self.y * self.y + TINY)

    def inverse(self) -> "Points":
        """Return the factor that undoes a product with these points."""
        return self.conjugate() * (1 / self.length() ** 2)


def choose(condition: Tensor, chosen: Points, otherwise: Points) -> Points:
    """Do as `where` does, for points."""
    return Points(ops.where(condition, chosen.x, otherwise.x), ops.where(condition, chosen.y, otherwise.y))


def sample(planes: Tensor, places: Points, mode: str = "bilinear", padding: str = "border") -> Tensor:
    """Read `planes` [N, C, H, W] at `places` [N, rows, columns], which are in their pixels."""
    height, width = planes.shape[2:]
    across, down = (each * (2 / size) + (1 / size - 1) for each, size in ((places.x, width), (places.y, height)))
    grid = ops.stack([across.reshape(-1), down.reshape(-1)]).T.reshape(*across.shape, 2)
    return planes.apply("GridSample", grid, mode=mode, padding_mode=padding)


def sample_each(planes: Tensor, places: Points) -> Tensor:
    """Cut N pictures from the one in `planes`. They are cut one under another, so that it is not copied for each."""
    count, rows, columns = places.x.shape
    strip = sample(planes, places.map(lambda each: each.reshape(1, count * rows, columns)))
    return strip.reshape(-1, count, rows, columns).transpose(1, 0, 2, 3)
