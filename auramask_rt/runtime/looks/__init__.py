"""pilgram2's 40 filters, compiled to run fast."""

from functools import cache, cached_property, lru_cache, partial

import cv2
import numpy as np
import pilgram2
from PIL import Image

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.looks.compiler import Filter, compile_filter
from auramask_rt.runtime.looks.stages import Gradient, Linear, Stage
from auramask_rt.runtime.parallel import in_bands

FILTERS: dict[str, Filter] = {name.lstrip("_"): getattr(pilgram2, name) for name in pilgram2.__all__}
LOOKS = tuple(FILTERS)
DEFAULT_LOOK, NO_LOOK = "moon", "none"

# In a picture this small, half a pixel is a long way along a gradient, and pilgram2 itself is quick.
TINY_SIDE = 48
SKIN = (230, 175, 145)


class Look:
    """One of `LOOKS`, or `"none"`. At a `strength` below 1 it is mixed with the picture's own colours."""

    def __init__(self, name: str, strength: float = 1.0) -> None:
        if name not in (*LOOKS, NO_LOOK):
            raise AurartError(f"no look is called {name!r}; choose from {', '.join(LOOKS)} or {NO_LOOK}")
        if not 0 <= strength <= 1:
            raise AurartError(f"the look's strength must be from 0 to 1, not {strength:g}")
        self.name, self.strength = name, strength
        self._filter = FILTERS.get(name, Image.Image.copy)
        self.stages, self.gradient = _compiled(name) if name in FILTERS and strength else ([], Linear(True))

    def __call__(self, image: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Return an RGB uint8 picture with the look. It is written into `out`, which may be `image`, or a new array."""
        return self.part(image, image.shape[:2], (0, 0), out)

    def part(
        self, pixels: np.ndarray, size: tuple[int, ...], corner: tuple[int, int], out: np.ndarray | None = None
    ) -> np.ndarray:
        """Apply the look to `pixels`, which lie at `corner` (left, top) in a picture of `size` (height, width)."""
        (left, top), is_tiny = corner, max(size) < TINY_SIDE and pixels.shape[:2] == size

        def filtered(rows: slice) -> np.ndarray:
            band = original = pixels[rows]
            window = slice(top + rows.start, top + rows.stop), slice(left, left + pixels.shape[1])
            if is_tiny:
                band = np.asarray(self._filter(Image.fromarray(band)))
            for stage in () if is_tiny else self.stages:
                band = stage(band, partial(self.gradient.positions, size[0], size[1], *window))
            return band if self.strength == 1 else cv2.addWeighted(band, self.strength, original, 1 - self.strength, 0)

        return in_bands(filtered, np.empty(pixels.shape, np.uint8) if out is None else out)

    @cached_property
    def colour_matrix(self) -> np.ndarray:
        """The 3x4 matrix that comes nearest to the look on skin in the middle of a picture, with white as 1."""
        random = np.random.default_rng(0)
        colours = np.clip(random.uniform(0.15, 1.05, (16, 16, 1)) * SKIN + random.normal(0, 14, (16, 16, 3)), 0, 255)
        results = self.part(colours.astype(np.uint8), (256, 256), (120, 120)).reshape(-1, 3)
        causes = np.column_stack([colours.reshape(-1, 3), np.full(len(results), 255)])
        return np.linalg.lstsq(causes, results)[0].T.astype(np.float32)

    @cached_property
    def is_grey(self) -> bool:
        """Whether it leaves no colour."""
        return not np.ptp(self(np.eye(3, dtype=np.uint8)[None] * 200), axis=2).any()


@cache
def _compiled(name: str) -> tuple[list[Stage], Gradient]:
    return compile_filter(FILTERS[name])


load_look = lru_cache(128)(Look)
