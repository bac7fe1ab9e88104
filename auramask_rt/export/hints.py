"""What a Keras file from elsewhere does not say about itself."""

from dataclasses import dataclass
from pathlib import Path

from auramask_rt.runtime.errors import AurartError

PIXEL_RANGES = {"unit": (0.0, 1.0), "signed": (-1.0, 1.0), "byte": (0.0, 255.0)}


@dataclass(frozen=True)
class Hints:
    """The user's description of a Keras model that `aurart train` did not make."""

    look: str | None = None
    """The look that it imitates. By default, the one that its output is nearest to."""
    size: int | None = None
    """The side of its input, if it takes any. By default the paper's."""
    eye_distance: float | None = None
    """How far apart the eyes were in its training photos. By default, as in the paper's."""
    pixel_range: str = "unit"

    def refuse_any(self, path: Path) -> None:
        """Raise `AurartError` if any hint is set, since the file at `path` describes itself."""
        if self != Hints():
            raise AurartError(f"{path}: describes itself, so it takes no look, size, eye distance or pixel range")
