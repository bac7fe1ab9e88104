"""A look's compiled stages as ONNX operators."""

import numpy as np

from auramask_rt.export.graphs import ops
from auramask_rt.export.graphs.tensor import Tensor
from auramask_rt.runtime.looks import Look
from auramask_rt.runtime.looks.stages import LEVELS, Matrix, Stage, Table

# A stage that is neither a table nor a matrix is sampled at every so many levels of each channel.
CUBE_STEP = 4


def apply_look(planes: Tensor, look: Look) -> Tensor:
    """Give `planes`, float levels of [1, 3, height, width], the look. A grey result has one plane."""
    positions = look.gradient.positions(planes.shape[2], planes.shape[3], slice(None), slice(None))
    for stage in look.stages:
        if isinstance(stage, Table):
            planes = _table(planes, stage, positions)
        elif isinstance(stage, Matrix):
            planes = _matrix(planes, stage.matrix)
        else:
            planes = _cube(planes, stage)
    return planes


def as_picture(planes: Tensor) -> Tensor:
    """Turn one plane or three into a uint8 picture of [1, height, width, 3]."""
    _, count, height, width = planes.shape
    # A matrix product copies each level three times far sooner than Expand or Tile do.
    pixels = planes.transpose(0, 2, 3, 1) if count == 3 else planes.reshape(-1, 1) @ np.ones((1, 3))
    return pixels.reshape(1, height, width, 3).astype(np.uint8)


def _matrix(planes: Tensor, matrix: np.ndarray) -> Tensor:
    matrix = matrix[:1] if (matrix == matrix[:1]).all() else matrix
    matrix = matrix.sum(axis=1, keepdims=True) if planes.shape[1] == 1 else matrix
    mixed = ops.to_levels(ops.matmul(matrix, planes.reshape(planes.shape[1], -1)))
    return mixed.reshape(1, -1, *planes.shape[2:])


def _table(planes: Tensor, stage: Table, positions: np.ndarray) -> Tensor:
    length, columns = stage.entries.shape[1:]
    index = planes + positions.astype(np.float32) * LEVELS if stage.varies else planes
    index = index + np.arange(columns)[:, None, None] * length if columns > 1 else index
    return ops.take(stage.entries[0].T.ravel().astype(np.float32), index.astype(np.int32))


def _cube(planes: Tensor, stage: Stage) -> Tensor:
    side = LEVELS // CUBE_STEP
    colours = (np.indices((side,) * 3).reshape(3, 1, -1).T * CUBE_STEP + CUBE_STEP // 2).astype(np.uint8, order="C")
    changes = stage(colours, lambda: np.empty(0))[:, 0] - colours[:, 0].astype(np.float32)
    cells = (ops.floor(planes[0] / CUBE_STEP) * np.reshape([side**2, side, 1], (3, 1, 1))).sum(0)
    return ops.to_levels(planes + ops.take(changes.T, cells.astype(np.int32), axis=1))
