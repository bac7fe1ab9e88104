"""Compiles a pilgram2 filter into lookup tables and colour matrices, by running it once on a probe picture.

Nearly everything that a filter does treats each channel alone, and depends at most on how far along one gradient
the pixel lies. So the probe has every value across and every gradient position down, and what the filter makes of
it is its table. Where the filter mixes channels, the table so far is stored, the mixing is noted, and the filter
goes on with a fresh probe.
"""

from collections.abc import Callable
from functools import partial
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np
from PIL import Image
from pilgram2 import css, util

from auramask_rt.runtime.looks.stages import LEVELS, Gradient, Linear, Matrix, PillowStage, Radial, Stage, Table

Filter = Callable[[Image.Image], Image.Image]

# The weights of Pillow's `convert("L")`, through which pilgram2 reads luminosity.
LUMINOSITY = np.tile([0.299, 0.587, 0.114], (3, 1))


def compile_filter(pilgram_filter: Filter) -> tuple[list[Stage], Gradient]:
    """Return the stages that do what the filter does, and the gradient along which they vary."""
    tracer = _Tracer()
    blending = _replacing(css.blending, color=tracer.color, hue=tracer.hue)
    mixers = {
        name: partial(tracer.mix, getattr(css, name)) for name in ("grayscale", "hue_rotate", "saturate", "sepia")
    }
    traced_util = _replacing(
        util,
        radial_gradient_mask=tracer.radial_mask,
        linear_gradient_mask=tracer.linear_mask,
        radial_gradient=_rebound(util.radial_gradient, radial_gradient_mask=tracer.radial_mask),
        linear_gradient=_rebound(util.linear_gradient, linear_gradient_mask=tracer.linear_mask),
    )
    traced = _rebound(pilgram_filter, css=_replacing(css, blending=blending, **mixers), util=traced_util)
    tracer.store_table(traced(_probe()))
    return tracer.stages, tracer.gradient or Linear(True)


def _probe() -> Image.Image:
    return Image.fromarray(np.tile(np.arange(256, dtype=np.uint8), (LEVELS, 1))).convert("RGB")


def _replacing(module: Any, **names: Any) -> SimpleNamespace:
    return SimpleNamespace(**vars(module) | names)


def _rebound(function: Any, **names: Any) -> Any:
    """A copy of `function` that sees `names` among its globals. pilgram2 itself is left as it is."""
    return FunctionType(function.__code__, function.__globals__ | names, argdefs=function.__defaults__)


class _MatrixSpy:
    """Stands in for a picture, to catch the matrix that pilgram2 hands to Pillow."""

    mode = "RGB"

    def convert(self, _mode: str, matrix: tuple[float, ...]) -> "_MatrixSpy":
        self.matrix = np.reshape(matrix, (3, 4))[:, :3]
        return self


class _Tracer:
    def __init__(self) -> None:
        self.stages: list[Stage] = []
        self.gradient: Gradient | None = None

    def store_table(self, image: Image.Image) -> None:
        table = np.asarray(image)
        if not np.array_equal(table, np.asarray(_probe())):
            self.stages.append(Table(table))

    def _then(self, image: Image.Image, stage: Stage) -> Image.Image:
        self.store_table(image)
        self.stages.append(stage)
        return _probe()

    def mix(self, operation: Callable[..., _MatrixSpy], image: Image.Image, *amount: float) -> Image.Image:
        return self._then(image, Matrix(operation(_MatrixSpy(), *amount).matrix))

    def color(self, backdrop: Image.Image, fill: Image.Image) -> Image.Image:
        # This blend keeps only the backdrop's luminosity.
        return css.blending.color(self._then(backdrop, Matrix(LUMINOSITY)), fill)

    def hue(self, backdrop: Image.Image, fill: Image.Image) -> Image.Image:
        # This blend is neither a table nor a matrix, so pilgram2 runs it.
        colour = fill.getpixel((0, 0))
        return self._then(backdrop, PillowStage(lambda im: css.blending.hue(im, Image.new(fill.mode, im.size, colour))))

    def radial_mask(self, _size: Any, center: tuple[float, float] = (0.5, 0.5), **shape: float) -> Image.Image:
        # A line that starts at the centre meets every radius once.
        return self._mask(Radial(center), util.radial_gradient_mask((LEVELS, 1), center=(0, 0), **shape))

    def linear_mask(self, _size: Any, is_horizontal: bool = True, **shape: float) -> Image.Image:
        return self._mask(Linear(is_horizontal), util.linear_gradient_mask((LEVELS, 1), **shape))

    def _mask(self, gradient: Gradient, line: Image.Image) -> Image.Image:
        if self.gradient not in (None, gradient):
            raise NotImplementedError("a look with two different gradients")
        self.gradient = gradient
        return Image.fromarray(np.tile(np.asarray(line).T, (1, 256)))
