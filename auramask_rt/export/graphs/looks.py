"""A look's compiled stages as ONNX operators."""

from math import gcd

import numpy as np

from auramask_rt.export.graphs import ops
from auramask_rt.export.graphs.tensor import Tensor
from auramask_rt.runtime.looks import Look
from auramask_rt.runtime.looks.stages import LEVELS, Matrix, Stage, Table

# A stage that is neither a table nor a matrix is sampled at every so many levels of each channel.
CUBE_STEP = 4
# So many pixels go through a colour matrix side by side, which fills a processor's vectors.
MIXED_TOGETHER = 8


def apply_look(pixels: Tensor, look: Look, visible: Tensor | None = None) -> Tensor:
    """Give `pixels`, float levels of [1, height, width, 3], the look. Where the scalar `visible` is 0, all are 0."""
    _, height, width, _ = pixels.shape
    positions = look.gradient.positions(height, width, slice(None), slice(None))
    # Work along an axis of three is slow on a CPU, so a row's pixels and channels share one axis.
    rows = pixels.reshape(height, -1)
    for stage in look.stages:
        if isinstance(stage, Table):
            rows = _table(_in_colour(rows, width) if stage.entries.shape[-1] > 1 else rows, stage, positions)
        elif isinstance(stage, Matrix):
            # A grey picture goes on as one channel, which is a third of the work.
            matrix = stage.matrix[:1] if (stage.matrix == stage.matrix[:1]).all() else stage.matrix
            rows = ops.to_levels(_mixed(_in_colour(rows, width), matrix))
        else:
            rows = _cube(_in_colour(rows, width), stage)
    return _in_colour(rows if visible is None else rows * visible, width).reshape(*pixels.shape)


def _mixed(rows: Tensor, matrix: np.ndarray) -> Tensor:
    together = gcd(len(rows) * rows.shape[1] // matrix.shape[1], MIXED_TOGETHER)
    blocks = np.kron(np.eye(together), matrix.T)
    return (rows.reshape(-1, len(blocks)) @ blocks).reshape(len(rows), -1)


def _in_colour(rows: Tensor, width: int) -> Tensor:
    return rows if rows.shape[1] > width else _mixed(rows, np.ones((3, 1)))


def _table(rows: Tensor, stage: Table, positions: np.ndarray) -> Tensor:
    (length, columns), width = stage.entries.shape[1:], positions.shape[1]
    if stage.varies:
        # The file holds one channel of positions, and runtimes spread it as they load.
        starts = rows.graph.tensor(positions.astype(np.float32))
        rows = rows + (_in_colour(starts, width) if rows.shape[1] > width else starts) * LEVELS
    if columns > 1:
        rows = rows + np.tile(np.arange(columns) * length, width)
    return ops.take(stage.entries[0].T.ravel().astype(np.float32), rows.astype(np.int32))


def _cube(rows: Tensor, stage: Stage) -> Tensor:
    side = LEVELS // CUBE_STEP
    colours = (np.indices((side,) * 3).reshape(3, 1, -1).T * CUBE_STEP + CUBE_STEP // 2).astype(np.uint8, order="C")
    changes = stage(colours, lambda: np.empty(0))[:, 0] - colours[:, 0].astype(np.float32)
    cells = (ops.floor(rows / CUBE_STEP).reshape(-1, 3) * [side**2, side, 1]).sum(1)
    return ops.to_levels(rows + ops.take(changes, cells.astype(np.int32)).reshape(*rows.shape))
