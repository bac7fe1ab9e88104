"""What a defense says about itself, in every file that holds one."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

from auramask_rt.runtime.errors import AurartError

FORMAT_VERSION = 2
# The side, in pixels, of the aligned crop that a face defense sees.
CROP_SIZE = 128
METADATA_KEY = "aurart"
INPUT_NAME, OUTPUT_NAME = "images", "outputs"

Precision = Literal["fp32", "fp16", "int8"]
PRECISIONS: tuple[Precision, ...] = ("fp32", "fp16", "int8")
CHANNELS = {"face": 4, "frame": 3, "fused": 3}
# After its frame, a fused defense's input has this many pixels for the look's switch, and then for each face.
SWITCH_PIXELS, FACE_PIXELS = 1, 70
BOUNDS = {"warp", "shade", "contrast", "residual"}


@dataclass(frozen=True)
class EngineSettings:
    """They travel in the ONNX file, so that the machine which runs it can build the engine that was meant."""

    precision: Precision = "fp16"
    best_batch: int = 1
    max_batch: int = 16
    workspace_mb: int | None = None


@dataclass(frozen=True)
class Metadata:
    kind: str = "face"
    look: str | None = None
    """The look that is applied when the user names none. A frame defense imitates it."""
    crop: tuple[int, int] = (CROP_SIZE, CROP_SIZE)
    """The height and width of the network's input."""
    eye_distance: float | None = None
    """How many pixels apart a frame defense saw a face's eyes in training."""
    bounds: dict[str, float] = field(default_factory=dict)
    keyed: bool = False
    """Whether the input has a fourth channel, whose first row holds a random key."""
    max_faces: int = 0
    """How many faces a fused defense changes in one pass."""
    targets: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each recogniser that was trained against, and its name."""
    steps: int | None = None
    precision: Precision = "fp32"
    engine: EngineSettings = EngineSettings()
    fingerprint: str = ""
    """Part of the output for a test pattern, in hexadecimal. A backend must reproduce it before it is used."""
    format_version: int = FORMAT_VERSION

    @property
    def input_shape(self) -> tuple[int, ...]:
        if self.kind == "fused":
            height, width = self.crop
            return height + -(-(SWITCH_PIXELS + FACE_PIXELS * self.max_faces) // width), width, 3
        return (*self.crop, 4 if self.keyed else 3)

    @property
    def output_shape(self) -> tuple[int, ...]:
        return (*self.crop, CHANNELS[self.kind])

    def was_trained_against(self, sha256: str) -> bool | None:
        """None for a defense from elsewhere, which does not name its targets."""
        return sha256 in self.targets if self.targets else None

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str | bytes | None, source: Path | str) -> "Metadata":
        if text is None:
            raise AurartError(f"{source}: not an aurart defense. Make one with `aurart export`.")
        try:
            fields = json.loads(text)
            if fields["format_version"] > FORMAT_VERSION:
                raise AurartError(
                    f"{source}: has format version {fields['format_version']}, and this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade auramask-rt."
                )
            if fields["kind"] not in CHANNELS:
                raise ValueError(f"no kind of defense is called {fields['kind']!r}")
            if fields["kind"] == "face" and set(fields["bounds"]) != BOUNDS:
                raise ValueError(f"its bounds are not {', '.join(sorted(BOUNDS))}")
            height, width = fields["crop"]
            bytes.fromhex(fields["fingerprint"])
            # Version 1 lacks only `keyed` and `max_faces`.
            engine = EngineSettings(**fields["engine"])
            return replace(cls(**fields), crop=(height, width), engine=engine, format_version=FORMAT_VERSION)
        except (ValueError, KeyError, TypeError) as error:
            raise AurartError(f"{source}: its description is damaged ({error})") from error
