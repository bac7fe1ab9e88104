"""Separable filters as matrix products, which unlike a convolution may differ from face to face."""

from typing import Any

import numpy as np

from auramask_rt.export.graphs import ops
from auramask_rt.export.graphs.tensor import Tensor
from auramask_rt.runtime.defenses.fields import gaussian_rows

# A Gaussian this narrow leaves every pixel as it is.
SHARP = 0.1


def blurring(size: int, sigma: Tensor) -> Tensor:
    """Make for each face the matrix that blurs a line of `size` pixels by its `sigma` [faces, 1, 1], which may be 0."""
    return gaussian_rows(ops, np.arange(size, dtype=np.float32), size, ops.maximum(sigma, SHARP))[:, None]


def filtered(planes: Tensor, down: Any, across: Any) -> Tensor:
    """Apply one matrix to the columns of `planes` [faces, channels, height, width], and one to their rows."""
    axes = len(across.shape)
    return ops.matmul(down, planes) @ across.transpose(*range(axes - 2), axes - 1, axes - 2)
