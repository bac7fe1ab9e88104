"""pilgram2's 40 filters, compiled to run fast."""

from functools import cache, cached_property, partial

import cv2
import numpy as np
import pilgram2
from PIL import Image

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.looks.compiler import Filter, compile_filter
from auramask_rt.runtime.parallel import in_bands

FILTERS: dict[str, Filter] = {name.lstrip("_"): getattr(pilgram2, name) for name in pilgram2.__all__}
LOOKS = tuple(FILTERS)
DEFAULT_LOOK = "moon"

# In a picture this small, half a pixel is a long way along a gradient, and pilgram2 itself is quick.
TINY_SIDE = 48
SKIN = (230, 175, 145)


class Look:
    def __init__(self, name: str) -> None:
        if name not in FILTERS:
            raise AurartError(f"no look is called {name!r}; choose from {', '.join(LOOKS)}")
        self.name = name
        self.stages, self.gradient = compile_filter(FILTERS[name])

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """A new RGB uint8 picture with the look."""
        height, width = image.shape[:2]
        if max(height, width) < TINY_SIDE:
            return np.array(FILTERS[self.name](Image.fromarray(image)))

        def looked(rows: slice) -> np.ndarray:
            band, positions = image[rows], partial(self.gradient.positions, height, width, rows)
            for stage in self.stages:
                band = stage(band, positions)
            return band

        return in_bands(looked, np.empty(image.shape, np.uint8))

    @cached_property
    def contrast(self) -> float:
        """How much it widens the range of brightness of skin, in the middle of a picture."""
        ramp = np.tile((np.linspace(0.25, 1, 64)[:, None] * SKIN).astype(np.uint8), (64, 1, 1))
        looked = self(np.pad(ramp, ((64, 64), (64, 64), (0, 0)), "edge"))[64:-64, 64:-64]
        after, before = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY).std() for each in (looked, ramp))
        return float(after / before)

    @cached_property
    def is_grey(self) -> bool:
        return not np.ptp(self(np.eye(3, dtype=np.uint8)[None] * 200), axis=2).any()


load_look = cache(Look)
