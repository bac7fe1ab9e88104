"""The copies of a frame that the detector searches: at halving sizes, turned, and with their contrast raised."""

from dataclasses import dataclass

import numpy as np

from auramask_rt.export.graphs import ops
from auramask_rt.export.graphs.geometry import Points, sample_each
from auramask_rt.export.graphs.tensor import Tensor
from auramask_rt.export.standalone.exposure import equalised
from auramask_rt.export.standalone.sheet import pack
from auramask_rt.runtime.faces.detector import FULL_SIZE_FRAME_PIXELS, FULL_SIZE_PIXELS
from auramask_rt.runtime.faces.proposals import build_pyramid
from auramask_rt.runtime.faces.turns import FURTHER_SEARCHES
from auramask_rt.runtime.faces.yunet import STRIDES

# The quarter turns of each search, and whether it raises the contrast. The first is the upright one.
SEARCHES = [(0, False), *FURTHER_SEARCHES]
# A picture is read from its next halving once its samples lie this far apart, as `shrink_of` has it.
HALVING_STEP = 5 / 3


def full_size_pixels(effort: str) -> int:
    """Return the most pixels of a frame that is searched at full size: a video's for `"fast"`, and else a photo's."""
    return FULL_SIZE_FRAME_PIXELS if effort == "fast" else FULL_SIZE_PIXELS


@dataclass(frozen=True)
class Panel:
    """One level of the pyramid on the sheet, as one of the `SEARCHES` is shown it."""

    level: int
    search: int
    left: int
    top: int
    height: int
    width: int

    def to_frame(self) -> tuple[complex, complex]:
        """Return the factor and then the offset that take a place on the sheet to the frame."""
        turns, scale = SEARCHES[self.search][0], 2**self.level
        half = complex(self.width, self.height) / 2
        upright_half = complex(self.height, self.width) / 2 if turns % 2 else half
        middle = complex(self.left, self.top) + half - (0.5 + 0.5j)
        return 1j**turns * scale, (upright_half - middle * 1j**turns) * scale - (0.5 + 0.5j)


class Pyramid:
    """Lays the copies of `frame`, planes of [1, 3, height, width], on one sheet.

    Attributes:
        first_levels: the level at which each of the `SEARCHES` begins.
    """

    def __init__(self, frame: Tensor, effort: str) -> None:
        height, width = frame.shape[2:]
        self.levels = [frame]
        for _ in build_pyramid(np.zeros((height, width), np.uint8))[1:]:
            self.levels.append(_halved(self.levels[-1]))
        first, count = int(height * width > full_size_pixels(effort)), len(self.levels)
        # The runtime repeats a coarse search closely where it shows a face. A graph can't, so it must start closer.
        coarser = [0, *(2 if faint or effort == "fast" else 1 for _, faint in FURTHER_SEARCHES)]
        self.first_levels = [min(first + each, count - 1) for each in coarser]
        shown = sorted(
            (level, search) for search, start in enumerate(self.first_levels) for level in range(start, count)
        )
        pictures = [_shown(self.levels[level], *SEARCHES[search]) for level, search in shown]
        self.sheet, corners = pack(pictures, STRIDES[-1])
        self.panels = [
            Panel(*which, *corner, *picture.shape[2:])
            for which, corner, picture in zip(shown, corners, pictures, strict=True)
        ]

    def cut(self, places: Points, step: Tensor) -> Tensor:
        """Read the frame at `places` [N, rows, columns], which lie `step` [N, 1, 1] apart, without aliasing."""
        first, upright = self.first_levels[0], [each for each in self.panels if not each.search]
        halvings = (step[..., None] >= HALVING_STEP * 2.0 ** np.arange(len(self.levels) - 1)).astype(np.float32).sum(3)
        table = np.array([(2.0**-each.level, each.left, each.top, each.width, each.height) for each in upright])
        scale, left, top, width, height = ops.take(table.T, ops.maximum(halvings - first, 0).astype(np.int32), 1)
        within = places * scale + (scale - 1) / 2
        on_sheet = Points(ops.clip(within.x, 0, width - 1) + left, ops.clip(within.y, 0, height - 1) + top)
        pictures = sample_each(self.sheet, on_sheet)
        return ops.where(halvings[:, None] > 0, pictures, sample_each(self.levels[0], places)) if first else pictures


def _halved(planes: Tensor) -> Tensor:
    # Each plane as a picture of its own, since OpenVINO would pad three channels to sixteen.
    halves = planes.reshape(-1, 1, *planes.shape[2:]).apply("AveragePool", kernel_shape=[2, 2], strides=[2, 2])
    return halves.reshape(1, -1, *halves.shape[2:])


def _shown(planes: Tensor, turns: int, faint: bool) -> Tensor:
    for _ in range(turns):
        planes = planes.transpose(0, 1, 3, 2)[:, :, ::-1]
    return equalised(planes) if faint else planes
