"""The fields that change a face: many small changes, each hidden where the face has texture already.

Training, the runtime and the standalone file share this one definition. `xp` is `numpy`, `keras.ops` or the like.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np

from auramask_rt.runtime.faces.alignment import INNER_SIZE

Array = Any
ACROSS, DOWN, LOG_GAIN = range(3)
ROWS_AT_A_TIME = 12


@dataclass(frozen=True)
class Variable:
    """A grid of numbers in [-1, 1] that is enlarged to the inner face, and added to one of the three fields."""

    field: int
    grid: int
    smoothing: float
    """The standard deviation, in cells, of the Gaussian that enlarges the grid."""
    reach: float
    """What a value of 1 is worth: crop pixels for a shift, and a logarithm for the gain."""
    guide: Literal["plain", "texture", "detail"] = "plain"
    """The map from `guides` that it is multiplied by."""


# Stored networks were trained with these, so they are part of the format.
VARIABLES = (
    Variable(LOG_GAIN, 96, 0.3, 0.7, "texture"),
    Variable(LOG_GAIN, 48, 0.5, 0.014),
    Variable(LOG_GAIN, 24, 0.55, 0.5, "detail"),
    Variable(LOG_GAIN, 12, 0.55, 0.07),
    Variable(ACROSS, 48, 0.75, 0.45),
    Variable(DOWN, 48, 0.75, 0.45),
    Variable(ACROSS, 12, 0.55, 0.55),
    Variable(DOWN, 12, 0.55, 0.55),
)


def gaussian_rows(xp: Any, centres: Array, size: int, sigma: Array) -> Array:
    """Make a matrix that reads a line of `size` pixels at each of `centres`, through a Gaussian."""
    distances = xp.subtract(xp.expand_dims(xp.clip(centres, 0, size - 1), -1), np.arange(size, dtype=np.float32))
    weights = xp.exp(-0.5 * (distances / sigma) ** 2)
    # Denormal numbers would slow every product with this matrix.
    weights = xp.where(weights < 1e-4, 0.0, weights)
    return weights / xp.sum(weights, axis=-1, keepdims=True)


@cache
def resizing_rows(size: int, new_size: int, sigma: float) -> np.ndarray:
    """Make a matrix that resizes a line. A Gaussian, unlike a bilinear resize, leaves no creases on a large face."""
    return gaussian_rows(np, (np.arange(new_size) + 0.5) * size / new_size - 0.5, size, sigma).astype(np.float32)


def resize(xp: Any, planes: Array, new_size: int, sigma: float) -> Array:
    """Resize square planes [..., size, size] through a Gaussian of `sigma` of their pixels."""
    return _both_sides(xp, resizing_rows(planes.shape[-1], new_size, sigma), planes)


def _both_sides(xp: Any, rows: np.ndarray, planes: Array) -> Array:
    if xp is not np:
        return xp.matmul(rows, xp.matmul(planes, rows.T))
    # One plane, a few rows at a time. BLAS would start threads for more, and the cores are taken.
    return (rows.reshape(-1, ROWS_AT_A_TIME, len(planes)) @ planes @ rows.T).reshape(len(rows), -1)


def blur(xp: Any, planes: Array, sigma: float) -> Array:
    """Blur square planes. On a CPU two matrix products beat a one-channel convolution."""
    return resize(xp, planes, planes.shape[-1], sigma)


@cache
def inner_face_mask() -> np.ndarray:
    """One over the features, and zero at the jaw and the hair, which would ripple."""
    offsets = np.abs(np.arange(INNER_SIZE) - (INNER_SIZE - 1) / 2)
    radius = ((offsets / 42) ** 2.4 + (offsets[:, None] / 48) ** 2.4) ** (1 / 2.4)
    inside = np.clip((1 - radius) / 0.25, 0, 1)
    return (inside * inside * (3 - 2 * inside)).astype(np.float32)


def guides(xp: Any, grey: Array) -> dict[str, Array]:
    """Find where change can hide in an inner face, whose brightness `grey` is in [0, 1]."""
    log, mask = xp.log(grey + 0.05), inner_face_mask()
    texture = xp.minimum(xp.sqrt(blur(xp, (log - blur(xp, log, 2)) ** 2, 1.2) + 1e-6), 0.2)
    detail = xp.clip(log - blur(xp, log, 3), -0.5, 0.5)
    return {"plain": mask, "texture": xp.multiply(texture, mask), "detail": xp.multiply(detail, mask)}


def expand(xp: Any, values: Sequence[Array], guide_maps: dict[str, Array]) -> list[Array]:
    """Turn a grid of values for each of `VARIABLES` into the three fields, at the inner face's size."""
    fields: list[Array] = [0.0] * 3
    for variable, grid in zip(VARIABLES, values, strict=True):
        enlarged = resize(xp, grid * variable.reach, INNER_SIZE, variable.smoothing)
        fields[variable.field] = fields[variable.field] + xp.multiply(enlarged, guide_maps[variable.guide])
    return fields


def variable_gradients(xp: Any, field_gradients: Sequence[Array], guide_maps: dict[str, Array]) -> list[Array]:
    """Carry the gradients of the three fields back through `expand`."""
    gradients = []
    for variable in VARIABLES:
        rows = resizing_rows(variable.grid, INNER_SIZE, variable.smoothing)
        gradients.append(
            variable.reach * _both_sides(xp, rows.T, field_gradients[variable.field] * guide_maps[variable.guide])
        )
    return gradients


def field_limits(guide_maps: dict[str, Array], ranges: Sequence[Array]) -> list[Array]:
    """Return the most that each of the three fields can be at each pixel, while each variable keeps to its range."""
    limits: list[Array] = [0.0] * 3
    for variable, most in zip(VARIABLES, ranges, strict=True):
        limits[variable.field] += most * variable.reach * abs(guide_maps[variable.guide])
    return limits
