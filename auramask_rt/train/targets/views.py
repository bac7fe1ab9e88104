"""Views of an aligned crop: how a recogniser sees it after a detector's loose alignment, resizing and blur."""

import numpy as np
from keras import ops

from auramask_rt.runtime.defenses.fields import gaussian_rows
from auramask_rt.train.targets.onnx_operators import Tensor

# The columns of the array that holds one view in each row.
SCALE, LEFT, TOP, BLUR, SHARPNESS = range(5)


def draw_views(
    landmarks: np.ndarray, template: np.ndarray, blurs: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Draw a view for each of `blurs` that puts a crop's `landmarks` near the recogniser's `template`."""
    count = len(blurs)
    scales = np.sqrt(landmarks.var(axis=-2).sum(axis=-1) / template.var(axis=0).sum()) * random.normal(1, 0.02, count)
    corners = landmarks.mean(axis=-2) - scales[:, None] * template.mean(axis=0) + random.normal(0, 1, (count, 2))
    # From soft, as after resizing, to sharp enough to undo the resampling that only training's crops meet.
    return np.column_stack([scales, corners, blurs, random.uniform(-0.2, 0.9, count)]).astype(np.float32)


def read_views(crops: Tensor, views: Tensor, size: tuple[int, int]) -> Tensor:
    """Cut each square crop's view out of it, at `size` (width, height)."""
    columns = [each[:, None] for each in ops.unstack(views, 5, axis=1)]

    def reader(side: int, offset: Tensor) -> Tensor:
        centres = ops.multiply(columns[SCALE], np.arange(side, dtype=np.float32)) + offset
        fine, coarse = (
            gaussian_rows(ops, centres, crops.shape[1], ops.sqrt(sigma**2 + columns[BLUR][..., None] ** 2))
            for sigma in (0.5, 1)
        )
        return fine + columns[SHARPNESS][..., None] * (fine - coarse)

    rows = ops.einsum("nyh,nhwc->nywc", reader(size[1], columns[TOP]), crops)
    return ops.einsum("nxw,nywc->nyxc", reader(size[0], columns[LEFT]), rows)
