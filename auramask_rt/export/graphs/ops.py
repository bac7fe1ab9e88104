"""numpy's functions for a `Tensor`. The module serves as `xp` in the definitions that the runtime shares."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from auramask_rt.export.graphs.tensor import Graph, Tensor

# These reach `Tensor.__array_ufunc__`. numpy's own types would say that they return arrays.
_np: Any = np
abs, exp, floor, log, rint, sqrt = _np.abs, _np.exp, _np.floor, _np.log, _np.rint, _np.sqrt
equal, matmul, maximum, minimum = _np.equal, _np.matmul, _np.maximum, _np.minimum
multiply, subtract, sum = _np.multiply, _np.subtract, Tensor.sum


def _graph_of(*values: Any) -> Graph:
    return next(each.graph for each in values if isinstance(each, Tensor))


def log1p(values: Tensor) -> Tensor:
    """Take the logarithm of one more than each value."""
    return log(values + 1)


def expm1(values: Tensor) -> Tensor:
    """Undo `log1p`."""
    return exp(values) - 1


def clip(values: Any, low: Any, high: Any) -> Any:
    """Limit `values` to a range, whose ends may be tensors too."""
    if isinstance(values, Tensor) and np.isscalar(low) and np.isscalar(high):
        return values.apply("Clip", *np.array([low, high], values.dtype))
    return minimum(maximum(values, low), high)


def expand_dims(values: Any, axis: int) -> Any:
    """Insert an axis of length one."""
    return values.reshape(*np.expand_dims(np.broadcast_to(0, values.shape), axis).shape)


def where(condition: Tensor, chosen: Any, otherwise: Any) -> Tensor:
    """Choose between two floats for each element."""
    return condition.apply("Where", *(condition.graph.tensor(each, np.float32) for each in (chosen, otherwise)))


def concatenate(parts: Sequence[Any], axis: int = 0) -> Tensor:
    """Join tensors along an axis that they have."""
    return parts[0] if len(parts) == 1 else _graph_of(*parts).operator("Concat", *parts, axis=axis)[0]


def stack(parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Join tensors along a new axis."""
    return concatenate([expand_dims(each, axis) for each in parts], axis)


def pad(values: Tensor, *widths: tuple[int, int]) -> Tensor:
    """Add so many zeros before and after each of the last axes."""
    amounts = np.array([(0, 0)] * (len(values.shape) - len(widths)) + list(widths), np.int64)
    return values.apply("Pad", amounts.T.ravel()) if amounts.any() else values


def take(values: Any, indices: Any, axis: int = 0) -> Tensor:
    """Pick whole slices of `values` along an axis."""
    return _graph_of(values, indices).operator("Gather", values, indices, axis=axis)[0]


def top_k(values: Tensor, count: int) -> list[Tensor]:
    """Return the `count` largest values along the last axis, largest first, and their indices."""
    return values.graph.operator("TopK", values, np.array([count], np.int64), results=2)


def to_levels(values: Tensor) -> Tensor:
    """Round and clip `values` to whole levels from 0 to 255."""
    return clip(rint(values), 0, 255)
