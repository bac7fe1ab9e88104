"""What `runtime.faces.exposure` does to dark and faint pictures, for a batch of planes [N, 3, height, width]."""

from auramask_rt.export.graphs import ops
from auramask_rt.export.graphs.tensor import Tensor
from auramask_rt.export.standalone.filters import filtered
from auramask_rt.runtime.defenses.fields import resizing_rows
from auramask_rt.runtime.faces.exposure import (
    DARK_LEVEL,
    EQUALISED_TILE,
    FAINT_CONTRAST,
    STRONGEST_GAIN,
)

EACH_PICTURE = (1, 2, 3)
# In levels of standard deviation.
EQUALISED_CONTRAST = 45


def brightened(pictures: Tensor, measured: Tensor) -> Tensor:
    """Lift each picture so that the mean of its `measured` reaches `DARK_LEVEL`, if it is below.

    A blend with the square root is close to the runtime's gamma, and far cheaper.
    """
    level = ops.clip(measured.mean(EACH_PICTURE, keepdims=True), 1, DARK_LEVEL)
    share = ops.minimum((DARK_LEVEL - level) / (ops.sqrt(255 * level) - level), 1)
    return pictures * (1 - share) + ops.sqrt(pictures) * (share * 255**0.5)


def stretched(pictures: Tensor, measured: Tensor) -> Tensor:
    """Apply to each picture the gain that lifts the contrast of its `measured` to `FAINT_CONTRAST`, if it is below."""
    means = measured.mean((2, 3), keepdims=True)
    deviation = ops.sqrt(((measured - means) ** 2).mean((2, 3), keepdims=True)).mean(1, keepdims=True)
    gain = ops.clip(FAINT_CONTRAST / ops.maximum(deviation, 1), 1, STRONGEST_GAIN)
    return ops.clip(pictures * gain + (1 - gain) * means.mean(1, keepdims=True), 0, 255)


def equalised(pictures: Tensor) -> Tensor:
    """Give a grey copy with its contrast raised locally. A graph has no histograms, so this stands in for CLAHE."""
    down, across = (resizing_rows(side, side, EQUALISED_TILE / 3) for side in pictures.shape[2:])
    grey = pictures.mean(1, keepdims=True)
    detail = grey - filtered(grey, down, across)
    gain = ops.minimum(EQUALISED_CONTRAST / ops.sqrt(filtered(detail**2, down, across) + 1), 2 * STRONGEST_GAIN)
    return ops.concatenate([ops.clip(detail * gain + 128, 0, 255)] * 3, axis=1)
