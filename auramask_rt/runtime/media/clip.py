"""What animations and videos have in common: frames that are shown in turn."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

Change = Callable[[Iterable[np.ndarray]], Iterable[np.ndarray]]
"""Takes a clip's pictures, and gives one of the same size for each, in order. It may read ahead."""
Target = Path | BinaryIO
"""Where an output goes: a path, or a seekable binary file such as `io.BytesIO`."""


class Span(NamedTuple):
    """When a frame is on screen, in seconds from the start of its clip."""

    start: float
    end: float


class Frame(NamedTuple):
    """One picture of a clip as a viewer shows it, in RGB uint8, and when it is shown."""

    pixels: np.ndarray
    span: Span


class Clip(ABC):
    """An open animation or video. It can be read many times, but by one reader at a time."""

    name: str
    """What errors call the file."""
    suffix: str
    """The usual suffix of the format that `rewrite` writes, such as ".mp4"."""

    @property
    def short_name(self) -> str:
        """The name without its folders, under which progress is reported."""
        return Path(self.name).name

    @abstractmethod
    def frames(self) -> Iterator[Frame]:
        """Yield every frame as a viewer shows it. These are the pictures that `rewrite` passes to `change`."""

    @abstractmethod
    def rewrite(self, change: Change, target: Target) -> list[Span]:
        """Write a copy whose pictures went through `change`, and return when each of them is shown.

        The copy keeps the timing and the sound, and nothing else. A failed write raises `OSError`.
        """
