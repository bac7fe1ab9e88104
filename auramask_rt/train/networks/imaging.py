"""Differentiable picture operations, on channels-last batches in [0, 1].

Tensors that carry a gradient are unstacked, not indexed: TensorFlow's gradient of an index is several times slower.
"""

import numpy as np
from keras import ops

from auramask_rt.train.targets.onnx_operators import Tensor

LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)


def grey(images: Tensor) -> Tensor:
    """Planes [count, height, width]."""
    return ops.squeeze(ops.matmul(images, LUMA), -1)


def gaussian_rows(centres: np.ndarray, size: int, sigma: float) -> np.ndarray:
    """A matrix that reads a line of `size` pixels at each of `centres`, through a Gaussian."""
    weights = np.exp(-0.5 * ((np.arange(size) - np.clip(centres, 0, size - 1)[:, None]) / sigma) ** 2)
    # Denormal numbers would slow every product with this matrix.
    weights[weights < 1e-4] = 0
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def blur(planes: Tensor, sigma: float) -> Tensor:
    """Blur square planes [..., size, size]. On a CPU two matrix products beat a one-channel convolution."""
    size = planes.shape[-1]
    rows = gaussian_rows(np.arange(size), size, sigma)
    return ops.matmul(rows, ops.matmul(planes, rows.T))


def composite(images: Tensor, changes: Tensor) -> Tensor:
    """What `runtime.composite.apply_fields` does, on the crops themselves. A test holds the two together."""
    count, size = ops.shape(images)[0], images.shape[1]
    steps = np.arange(size, dtype=np.float32)
    shift_x, shift_y, gain, offset = ops.unstack(changes, 4, axis=-1)
    x = ops.clip(ops.add(shift_x, steps), 0, size - 1.001)
    y = ops.clip(ops.add(shift_y, steps[:, None]), 0, size - 1.001)
    left, top = ops.stop_gradient(ops.floor(x)), ops.stop_gradient(ops.floor(y))
    across, down = ops.expand_dims(x - left, -1), ops.expand_dims(y - top, -1)
    corner = ops.cast(top * size + left, "int32") + ops.arange(count, dtype="int32")[:, None, None] * size * size
    pixels = ops.reshape(images, (-1, 3))

    def row(index: Tensor) -> Tensor:
        first = ops.take(pixels, index, axis=0)
        return first + across * (ops.take(pixels, index + 1, axis=0) - first)

    upper = row(corner)
    warped = upper + down * (row(corner + size) - upper)
    return ops.clip(warped * ops.expand_dims(1 + gain, -1) + ops.expand_dims(offset, -1), 0, 1)
