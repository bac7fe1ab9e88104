"""What is chosen when a standalone file is made, and what the file says about itself."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from auramask_rt.runtime.models.metadata import STANDALONE_KIND, Precision

FORMAT_VERSION = 1
# By default the faces may cover this share of a square on the frame's shorter side, as one as tall as the frame does.
SQUARE_SHARE, LEAST_PIXELS = 0.7, 512**2


@dataclass(frozen=True)
class StandaloneSettings:
    """The choices that are built into a standalone file, apart from those of its `Protector`."""

    size: tuple[int, int]
    """The width and height of every frame."""
    max_faces: int = 2
    """A frame with more faces comes out blank. There is room for one tentative detection beyond them."""
    max_area: float | None = None
    """A frame whose faces cover more than this share of it comes out blank. None allows one as tall as the frame."""
    allow_no_face: bool = False
    """Whether a frame with no confident face is let through. Its tentative detections are changed all the same."""
    precision: Precision = "fp32"
    """Of the networks. Coordinates and pixels are always FP32."""

    @property
    def area(self) -> float:
        """The share of the frame that faces may cover."""
        width, height = self.size
        return self.max_area or min(max(SQUARE_SHARE * min(self.size) ** 2, LEAST_PIXELS) / (width * height), 1)

    def to_json(self, **facts: Any) -> str:
        """Return the file's metadata: these settings, and further `facts`."""
        fields = asdict(self) | {"max_area": round(self.area, 3)}
        # Backends take `precision` as leave to run the whole graph in 16 bits, which coordinates don't survive.
        fields["network_precision"] = fields.pop("precision")
        return json.dumps({"kind": STANDALONE_KIND, "format_version": FORMAT_VERSION, **fields, **facts})
