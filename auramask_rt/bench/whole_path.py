"""Times the whole path from a frame to a protected frame, of which the network is only a part."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from auramask_rt.bench.measure import Timing
from auramask_rt.bench.worker import timed_calls
from auramask_rt.runtime.progress import tracked
from auramask_rt.runtime.protector import Protector

FRAME_SIZES = ((1280, 720), (1920, 1080))


@dataclass(frozen=True)
class FrameTiming:
    """How fast `Protector.protect` is on frames of one size, each with one face."""

    width: int
    height: int
    backend: str
    timing: Timing


def time_whole_path(defense: Path, portrait: np.ndarray, seconds: float) -> list[FrameTiming]:
    """Time `Protector.protect` with its default settings, for `seconds` at each of `FRAME_SIZES`.

    Args:
        portrait: an RGB picture of one face. It is scaled to the frame's height.
    """
    results = []
    with Protector(defense) as protector:
        for width, height in tracked(FRAME_SIZES, "Timing whole frames", len(FRAME_SIZES)):
            frame = np.array(ImageOps.pad(Image.fromarray(portrait), (width, height), color="gray"))
            timing = Timing.of(1, timed_calls(protector.protect, frame, seconds))
            results.append(FrameTiming(width, height, protector.backend.name, timing))
    return results
