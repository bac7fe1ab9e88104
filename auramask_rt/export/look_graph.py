"""A look's compiled stages as ONNX operators."""

import numpy as np
from onnx import TensorProto

from auramask_rt.runtime.looks import Look
from auramask_rt.runtime.looks.stages import LEVELS, Matrix, Stage, Table
from auramask_rt.runtime.models.graph_builder import GraphBuilder

# A stage that is neither a table nor a matrix is sampled at every so many levels of each channel.
CUBE_STEP = 4


def add_look(node: GraphBuilder, pixels: str, look: Look, size: tuple[int, int]) -> str:
    """Add the operators that give `pixels`, float levels of [1, height, width, 3], the look."""
    positions = look.gradient.positions(*size, slice(None), slice(None)).astype(np.int32)[..., None]
    for stage in look.stages:
        if isinstance(stage, Table):
            channels = stage.entries.shape[-1]
            index = node("Cast", pixels, to=TensorProto.INT32)
            index = node("Add", index, positions * LEVELS) if stage.varies else index
            index = node("Add", node("Mul", index, np.int32(channels)), np.arange(channels, dtype=np.int32))
            pixels = node("Gather", stage.entries.ravel().astype(np.float32), index)
        elif isinstance(stage, Matrix):
            pixels = to_levels(node, node("MatMul", pixels, stage.matrix.T))
        else:
            pixels = _add_cube(node, pixels, stage)
    return pixels


def to_levels(node: GraphBuilder, values: str) -> str:
    """Round and clip `values` to whole levels from 0 to 255."""
    return node("Clip", node("Round", values), 0.0, 255.0)


def _add_cube(node: GraphBuilder, pixels: str, stage: Stage) -> str:
    side = LEVELS // CUBE_STEP
    colours = (np.indices((side,) * 3).reshape(3, 1, -1).T * CUBE_STEP + CUBE_STEP // 2).astype(np.uint8, order="C")
    changes = stage(colours, lambda: np.empty(0))[:, 0] - colours[:, 0].astype(np.float32)
    cells = node("Mul", node("Floor", node("Div", pixels, float(CUBE_STEP))), [side**2, side, 1.0])
    index = node("Cast", node("ReduceSum", cells, [3], keepdims=0), to=TensorProto.INT32)
    return to_levels(node, node("Add", pixels, node("Gather", changes, index)))
