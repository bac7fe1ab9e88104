"""The frame at halving sizes, laid out on one sheet, so that one run of the proposal detector searches them all."""

from dataclasses import dataclass

import numpy as np

from auramask_rt.export.graphs import ops
from auramask_rt.export.graphs.geometry import Points, sample_each
from auramask_rt.export.graphs.tensor import Tensor
from auramask_rt.runtime.faces.detector import FULL_SIZE_FRAME_PIXELS
from auramask_rt.runtime.faces.proposals import build_pyramid
from auramask_rt.runtime.faces.yunet import STRIDES

# The turned copies begin so many halvings after the upright ones, as in a video's coarse searches.
COARSER = 2
# A picture is read from its next halving once its samples lie this far apart, as `shrink_of` has it.
HALVING_STEP = 5 / 3


@dataclass(frozen=True)
class Panel:
    """One level of the pyramid on the sheet, after so many quarter turns anticlockwise."""

    level: int
    turns: int
    left: int
    top: int
    width: int
    height: int

    def to_frame(self) -> tuple[complex, complex]:
        """Return the factor and then the offset that take a place on the sheet to the frame."""
        turn, scale = 1j**self.turns, 2**self.level
        half = complex(self.width, self.height) / 2
        upright_half = complex(self.height, self.width) / 2 if self.turns % 2 else half
        middle = complex(self.left, self.top) + half - (0.5 + 0.5j)
        return turn * scale, (upright_half - middle * turn) * scale - (0.5 + 0.5j)


class Pyramid:
    """Holds the sheet for `frame`, planes of [1, 3, height, width], and cuts pictures from the level that suits them.

    Attributes:
        first: the first level on the sheet. A large frame is searched from half size, as a video's is.
    """

    def __init__(self, frame: Tensor) -> None:
        height, width = frame.shape[2:]
        self.levels = [frame]
        for _ in build_pyramid(np.zeros((height, width), np.uint8))[1:]:
            self.levels.append(_halved(self.levels[-1]))
        self.first, last = int(height * width > FULL_SIZE_FRAME_PIXELS), len(self.levels) - 1
        self.first_turned = min(self.first + COARSER, last)
        pictures = {
            (level, turns): _turned(self.levels[level], turns)
            for level in range(self.first, last + 1)
            for turns in range(4 if level >= self.first_turned else 1)
        }
        self.sheet, self.panels = _packed(pictures)

    def cut(self, places: Points, step: Tensor) -> Tensor:
        """Read the frame at `places` [N, rows, columns], which lie `step` [N, 1, 1] apart, without aliasing."""
        upright = sorted((each for each in self.panels if not each.turns), key=lambda each: each.level)
        halvings = (step[..., None] >= HALVING_STEP * 2.0 ** np.arange(len(self.levels) - 1)).astype(np.float32).sum(3)
        table = np.array([(2.0**-each.level, each.left, each.top, each.width, each.height) for each in upright])
        scale, left, top, width, height = ops.take(table.T, ops.maximum(halvings - self.first, 0).astype(np.int32), 1)
        within = places * scale + (scale - 1) / 2
        on_sheet = Points(ops.clip(within.x, 0, width - 1) + left, ops.clip(within.y, 0, height - 1) + top)
        pictures = sample_each(self.sheet, on_sheet)
        if not self.first:
            return pictures
        return ops.where(halvings[:, None] > 0, pictures, sample_each(self.levels[0], places))


def _halved(planes: Tensor) -> Tensor:
    return planes.apply("AveragePool", kernel_shape=[2, 2], strides=[2, 2])


def _turned(planes: Tensor, turns: int) -> Tensor:
    for _ in range(turns):
        planes = planes.transpose(0, 1, 3, 2)[:, :, ::-1]
    return planes


def _packed(pictures: dict[tuple[int, int], Tensor]) -> tuple[Tensor, list[Panel]]:
    """Lay the pictures, largest first, on the narrowest sheet that is as high as the first."""
    multiple, (height, width) = STRIDES[-1], next(iter(pictures.values())).shape[2:]
    height = -(-max(height, *(each.shape[2] for each in pictures.values())) // multiple) * multiple
    panels: list[Panel] = []

    def fill(waiting: dict[tuple[int, int], Tensor], left: int, top: int, width: int, height: int) -> Tensor | None:
        """Put the first picture that fits in the corner, then fill the room under it and the room on its right."""
        name = next((name for name, each in waiting.items() if each.shape[2] <= height and each.shape[3] <= width), 0)
        if not isinstance(name, tuple):
            return None
        picture = waiting.pop(name)
        rows, columns = picture.shape[2:]
        panels.append(Panel(*name, left, top, columns, rows))
        column = _joined(picture, fill(waiting, left, top + rows, columns, height - rows), 2, height)
        return _joined(column, fill(waiting, left + columns, top, width - columns, height), 3, width)

    width = -(-width // multiple) * multiple
    while True:
        waiting, panels[:] = dict(pictures), []
        if (sheet := fill(waiting, 0, 0, width, height)) is not None and not waiting:
            return sheet, panels
        width += multiple


def _joined(first: Tensor, second: Tensor | None, axis: int, length: int) -> Tensor:
    """Put `second`, or else zeros, after `first`, to make up `length` along `axis`."""
    if second is not None:
        return ops.concatenate([first, second], axis)
    return ops.pad(first, (0, length - first.shape[axis]), *[(0, 0)] * (3 - axis))
