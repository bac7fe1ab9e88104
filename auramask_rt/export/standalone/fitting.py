"""What `Fitter` does, in a graph: the gradient steps, written out one after another."""

import numpy as np
import onnx

from auramask_rt.export.graphs import ops
from auramask_rt.export.graphs.geometry import TINY, Points, sample
from auramask_rt.export.graphs.tensor import Tensor
from auramask_rt.export.standalone.filters import blurring, filtered
from auramask_rt.runtime.defenses.descent import MIDDLE_PART, descend, softness_of, steering
from auramask_rt.runtime.faces.alignment import CROP_SIZE, INNER_COLUMNS, INNER_ROWS, INNER_SIZE
from auramask_rt.runtime.models.metadata import Fitting

PIXELS = np.arange(INNER_SIZE)
LUMA = np.reshape([0.299, 0.587, 0.114], (3, 1, 1))
# Central differences, and none at the two ends.
SLOPES = (np.eye(INNER_SIZE, k=1) - np.eye(INNER_SIZE, k=-1)) / 2 * (PIXELS % (INNER_SIZE - 1) > 0)[:, None]


def fit_fields(
    gradient: onnx.ModelProto, settings: Fitting, crops: Tensor, fields: Tensor, keys: Tensor, scale: Tensor, steps: int
) -> Tensor:
    """Return the `fields` of `crops` after some `steps` with the recogniser's `gradient` graph.

    Args:
        scale: how much each crop enlarges its face, as [faces, 1, 1].
    """
    face, inner = crops[..., INNER_ROWS, INNER_COLUMNS] / 255, fields[..., INNER_ROWS, INNER_COLUMNS]
    size = gradient.graph.input[1].type.tensor_type.shape.dim[1].dim_value

    def recognise(image: Tensor, direction: Tensor | np.ndarray) -> list[Tensor]:
        shapes = {"embedding": (len(image), size), "gradient": image.shape}
        return image.graph.call("recogniser", gradient, [image, direction], shapes)

    # As `Verifier.identity` does. The backward pass leads to no output here, and so is left out of the file.
    both, _ = recognise(ops.concatenate([face, face[..., ::-1]]), np.zeros((2 * len(face), size)))
    identity = both.reshape(2, -1, size).sum(0)
    identity = identity / ops.sqrt((identity**2).sum(1, keepdims=True) + TINY)
    direction, soft = steering(ops, settings, identity, keys), blurring(INNER_SIZE, softness_of(ops, scale))

    def evaluate(current: list[Tensor], view: np.ndarray) -> tuple[Tensor, list[Tensor]]:
        across, down, log_gain, *offset = current
        changed = sample(face, Points(across, down) + Points.of_pixels(INNER_SIZE, INNER_SIZE), "bicubic")
        changed = changed * ops.exp(log_gain)[:, None]
        changed = ops.clip(changed + offset[0][:, None] if offset else changed, 0, 1)
        (zoom_across, zoom_down), (right, lower) = view.diagonal(), view[:, 2]
        to_view = (
            _reading(np.clip(each, 0, INNER_SIZE - 1))
            for each in ((PIXELS - lower) / zoom_down, (PIXELS - right) / zoom_across)
        )
        embedding, slope = recognise(filtered(face + filtered(changed - face, soft, soft), *to_view), direction)
        slope = filtered(slope, _reading(PIXELS * zoom_down + lower), _reading(PIXELS * zoom_across + right))
        slope = filtered(slope, soft, soft) * (changed < 1).astype(np.float32)
        effects = (changed @ SLOPES.T, ops.matmul(SLOPES, changed), changed)
        return (embedding * identity).sum(1)[:, None, None], [(slope * each).sum(1) for each in effects]

    grey, level = (face * LUMA).sum(1), face[(..., *MIDDLE_PART)].mean((1, 2, 3))[:, None, None]
    planes, kept = descend(
        ops, settings, list(inner.transpose(1, 0, 2, 3)), evaluate, grey=grey, level=level, scale=scale, steps=steps
    )
    margins = ((each.start, CROP_SIZE - each.stop) for each in (INNER_ROWS, INNER_COLUMNS))
    return fields * kept + ops.pad(ops.stack(planes, axis=1) - inner * kept, *margins)


def _reading(places: np.ndarray) -> np.ndarray:
    """Make the matrix that reads a line at `places`, between its pixels, with zeros beyond its ends."""
    return np.maximum(1 - np.abs(places[:, None] - PIXELS), 0)
