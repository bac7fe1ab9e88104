"""A look's compiled stages as ONNX operators."""

import numpy as np

from auramask_rt.export.graphs import ops
from auramask_rt.export.graphs.tensor import Tensor
from auramask_rt.runtime.looks import Look
from auramask_rt.runtime.looks.stages import LEVELS, Matrix, Stage, Table

# A stage that is neither a table nor a matrix is sampled at every so many levels of each channel.
CUBE_STEP = 4


def apply_look(pixels: Tensor, look: Look, visible: Tensor | None = None) -> Tensor:
    """Give `pixels`, float levels of [1, height, width, 3], the look. Where the scalar `visible` is 0, all are 0."""
    shape = pixels.shape
    positions = look.gradient.positions(shape[1], shape[2], slice(None), slice(None))[..., None]
    for stage in look.stages:
        if isinstance(stage, Table):
            pixels = _table(_in_colour(pixels) if stage.entries.shape[-1] > 1 else pixels, stage, positions)
        elif isinstance(stage, Matrix):
            # A grey picture goes on as one channel, which is a third of the work.
            rows = stage.matrix[:1] if (stage.matrix == stage.matrix[:1]).all() else stage.matrix
            pixels = ops.to_levels(_mixed(_in_colour(pixels), rows))
        else:
            pixels = _cube(_in_colour(pixels), stage)
    return _in_colour(pixels if visible is None else pixels * visible)


def _mixed(pixels: Tensor, matrix: np.ndarray) -> Tensor:
    return (pixels.reshape(-1, pixels.shape[-1]) @ matrix.T).reshape(*pixels.shape[:-1], -1)


def _in_colour(pixels: Tensor) -> Tensor:
    return pixels if pixels.shape[-1] == 3 else _mixed(pixels, np.ones((3, 1)))


def _table(pixels: Tensor, stage: Table, positions: np.ndarray) -> Tensor:
    (_, height, width, channels), (length, columns) = pixels.shape, stage.entries.shape[1:]
    index = pixels + positions.astype(np.float32) * LEVELS if stage.varies else pixels
    if columns > 1:
        # Whole rows are added, since a broadcast along an axis of three is slow.
        index = index.reshape(height, -1) + np.tile(np.arange(channels) * length, width)
    return ops.look_up(stage.entries[0].T.ravel().astype(np.float32), index.astype(np.int32)).reshape(*pixels.shape)


def _cube(pixels: Tensor, stage: Stage) -> Tensor:
    side = LEVELS // CUBE_STEP
    colours = (np.indices((side,) * 3).reshape(3, 1, -1).T * CUBE_STEP + CUBE_STEP // 2).astype(np.uint8, order="C")
    changes = stage(colours, lambda: np.empty(0))[:, 0] - colours[:, 0].astype(np.float32)
    cells = (ops.floor(pixels / CUBE_STEP) * [side**2, side, 1]).sum(3)
    return ops.to_levels(pixels + ops.take(changes, cells.astype(np.int32)))
