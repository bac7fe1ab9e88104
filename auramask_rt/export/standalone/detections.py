"""A fixed number of detections in a graph, and their decoding from a network with YuNet's outputs."""

from dataclasses import dataclass

import numpy as np
import onnx

from auramask_rt.export.graphs import ops
from auramask_rt.export.graphs.geometry import Points
from auramask_rt.export.graphs.tensor import Tensor
from auramask_rt.runtime.faces.yunet import OUTPUTS, STRIDES

OUTPUT_WIDTHS = (1, 1, 4, 10)


@dataclass(frozen=True)
class Detections:
    """Holds detections along the last axes of its tensors. A slot with none has a score of 0."""

    scores: Tensor
    centres: Points
    halves: Points
    """Half of each box's width and height."""
    landmarks: Points
    """The five landmarks are along the first axis."""

    @property
    def boxes(self) -> Tensor:
        """Nx4: left, top, right, bottom."""
        lows, highs = self.centres - self.halves, self.centres + self.halves
        return ops.stack([each.reshape(-1) for each in (lows.x, lows.y, highs.x, highs.y)]).T

    @property
    def sizes(self) -> Tensor:
        """The longer side of each box."""
        return ops.maximum(self.halves.x, self.halves.y) * 2

    @property
    def rightward(self) -> Points:
        """The unit vector that points to the right when each face is seen upright."""
        down = self.landmarks.map(lambda each: each[3:].mean(0) - each[:2].mean(0))
        return Points(down.y, -down.x) * (1 / down.length())

    def moved(self, factor: Points, offset: Points) -> "Detections":
        """Turn and scale the detections by `factor`, and add `offset`. A box is turned as an ellipse would be."""
        (across, down), (real, imaginary) = ((each.x, each.y) for each in (self.halves, factor))
        halves = Points(
            Points(across * real, down * imaginary).length(), Points(across * imaginary, down * real).length()
        )
        return Detections(self.scores, self.centres * factor + offset, halves, self.landmarks * factor + offset)

    def averaged(self, weights: Tensor, scores: Tensor) -> "Detections":
        """Return, with `scores`, one mean for each row of `weights`, which is over the detections' last axis."""
        rows = len(weights)

        def mean(values: Tensor) -> Tensor:
            return (values * weights).sum(-1)

        landmarks = self.landmarks.map(lambda each: mean(each.reshape(len(each), -1, weights.shape[-1])))
        return Detections(scores.reshape(rows), self.centres.map(mean), self.halves.map(mean), landmarks)


def cell_origins(height: int, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the x, the y and the stride of each cell that a network gives for a picture of this size."""
    grids = [(np.mgrid[0:height:stride, 0:width:stride].reshape(2, -1), stride) for stride in STRIDES]
    y, x, strides = np.hstack([[*grid, np.full(grid.shape[1], stride)] for grid, stride in grids])
    return x, y, strides


def detect_cells(name: str, network: onnx.ModelProto, pictures: Tensor) -> Detections:
    """Run `network` on RGB planes [N, 3, height, width], and decode every cell as `YuNetLike` does: [N, cells]."""
    count, _, height, width = pictures.shape
    shapes = [(count, height * width // stride**2, each) for stride in STRIDES for each in OUTPUT_WIDTHS]
    outputs = pictures.graph.call(name, network, [pictures[:, ::-1]], dict(zip(OUTPUTS, shapes, strict=True)))
    face, anything, box, marks = (ops.concatenate(outputs[kind::4], 1).transpose(2, 0, 1) for kind in range(4))
    x, y, strides = cell_origins(height, width)
    return Detections(
        ops.sqrt(face[0] * anything[0]),
        Points(box[0], box[1]) * strides + Points(x, y),
        Points(box[2], box[3]).map(ops.exp) * (strides / 2),
        Points(marks[::2], marks[1::2]) * strides + Points(x, y),
    )
