"""Differentiable picture operations, on channels-last batches in [0, 1].

Tensors that carry a gradient are unstacked, not indexed: TensorFlow's gradient of an index is several times slower.
"""

from collections.abc import Sequence

import numpy as np
from keras import ops

from auramask_rt.runtime.defenses import fields
from auramask_rt.runtime.faces.alignment import CROP_SIZE, INNER_COLUMNS, INNER_ROWS
from auramask_rt.train.targets.onnx_operators import Tensor

LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)
INNER_MARGINS = tuple((side.start, CROP_SIZE - side.stop) for side in (INNER_ROWS, INNER_COLUMNS))


def grey(images: Tensor) -> Tensor:
    """Return the brightness, as planes [count, height, width]."""
    return ops.squeeze(ops.matmul(images, LUMA), -1)


def blur(planes: Tensor, sigma: float) -> Tensor:
    """Blur square planes [..., size, size]."""
    return fields.blur(ops, planes, sigma)


def inner_face(crops: Tensor) -> Tensor:
    """Cut the inner face out of aligned crops."""
    return crops[:, INNER_ROWS, INNER_COLUMNS]


def with_margins(inner: Tensor) -> Tensor:
    """Pad inner faces with zeros to the size of their crops."""
    return ops.pad(inner, [(0, 0), *INNER_MARGINS, (0, 0)])


def fields_to_change(inner_fields: Sequence[Tensor]) -> Tensor:
    """Turn the three fields of the inner face into a change of the whole crop, as `composite` takes it."""
    across, down, log_gain = inner_fields
    return with_margins(ops.stack([across, down, ops.exp(log_gain) - 1, ops.zeros_like(across)], axis=-1))


def warp(images: Tensor, shift_x: Tensor, shift_y: Tensor) -> Tensor:
    """Read each pixel of square pictures at a shifted place.

    The interpolation is quadratic. A bilinear one blurs, which a defense would learn to use, and the runtime does not.
    """
    count, size = ops.shape(images)[0], images.shape[1]
    steps, pixels = np.arange(size, dtype=np.float32), ops.reshape(images, (-1, 3))

    def taps(places: Tensor) -> list[tuple[Tensor, Tensor]]:
        places = ops.clip(places, 0, size - 1)
        nearest = ops.stop_gradient(ops.round(places))
        rest = ops.expand_dims(places - nearest, -1)
        weights = {-1: rest * (rest - 1) / 2, 0: 1 - rest * rest, 1: rest * (rest + 1) / 2}
        return [(ops.cast(ops.clip(nearest + step, 0, size - 1), "int32"), each) for step, each in weights.items()]

    first = ops.arange(count, dtype="int32")[:, None, None] * size * size
    columns = taps(ops.add(shift_x, steps))
    return sum(
        down * sum(across * ops.take(pixels, first + y * size + x, axis=0) for x, across in columns)
        for y, down in taps(ops.add(shift_y, steps[:, None]))
    )


def composite(images: Tensor, changes: Tensor) -> Tensor:
    """Do what the runtime's `apply_fields` does, on the crops themselves. A test holds the two together."""
    shift_x, shift_y, gain, offset = ops.unstack(changes, 4, axis=-1)
    return ops.clip(warp(images, shift_x, shift_y) * ops.expand_dims(1 + gain, -1) + ops.expand_dims(offset, -1), 0, 1)


def recolour(images: Tensor, matrices: Tensor) -> Tensor:
    """Mix each picture's channels by its own matrix of 3x4, whose last column is added."""
    return ops.clip(ops.einsum("nhwc,nkc->nhwk", images, matrices[..., :3]) + matrices[:, None, None, :, 3], 0, 1)
