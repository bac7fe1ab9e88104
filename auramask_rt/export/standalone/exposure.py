"""What `runtime.faces.exposure` does to dark and faint pictures, for a batch of planes [N, 3, height, width]."""

import numpy as np

from auramask_rt.export.graphs import ops
from auramask_rt.export.graphs.tensor import Tensor
from auramask_rt.runtime.faces.exposure import DARK_LEVEL, FAINT_CONTRAST, STRONGEST_GAIN, STRONGEST_GAMMA

EACH_PICTURE = (1, 2, 3)


def brightened(pictures: Tensor, measured: Tensor) -> Tensor:
    """Apply to each picture the gamma that lifts the mean of its `measured` to `DARK_LEVEL`, if it is below."""
    level = ops.clip(measured.mean(EACH_PICTURE, keepdims=True), 1, DARK_LEVEL)
    gamma = ops.maximum(np.log(DARK_LEVEL / 255) / ops.log(level / 255), STRONGEST_GAMMA)
    return ops.exp(ops.log(ops.maximum(pictures, 1e-3)) * gamma + (1 - gamma) * np.log(255))


def stretched(pictures: Tensor, measured: Tensor) -> Tensor:
    """Apply to each picture the gain that lifts the contrast of its `measured` to `FAINT_CONTRAST`, if it is below."""
    means = measured.mean((2, 3), keepdims=True)
    deviation = ops.sqrt(((measured - means) ** 2).mean((2, 3), keepdims=True)).mean(1, keepdims=True)
    gain = ops.clip(FAINT_CONTRAST / ops.maximum(deviation, 1), 1, STRONGEST_GAIN)
    return ops.clip(pictures * gain + (1 - gain) * means.mean(1, keepdims=True), 0, 255)
