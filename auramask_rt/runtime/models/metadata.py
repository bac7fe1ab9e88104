"""What a defense says about itself, in every file that holds one."""

import json
import math
from dataclasses import asdict, astuple, dataclass, field, replace
from pathlib import Path
from typing import Literal

from auramask_rt.runtime.errors import AurartError

FORMAT_VERSION = 3
# The side, in pixels, of the aligned crop that a face defense sees.
CROP_SIZE = 128
METADATA_KEY = "aurart"
INPUT_NAME, OUTPUT_NAME = "images", "outputs"
STANDALONE_KIND = "standalone"

Precision = Literal["fp32", "fp16", "int8"]
PRECISIONS: tuple[Precision, ...] = ("fp32", "fp16", "int8")


@dataclass(frozen=True)
class EngineSettings:
    """They travel in the ONNX file, so that the machine which runs it can build the engine that was meant."""

    precision: Precision = "fp16"
    best_batch: int = 1
    max_batch: int = 16
    workspace_mb: int | None = None


@dataclass(frozen=True)
class Fitting:
    """The settings of the gradient steps that fit a face defense's change to each face."""

    goal: float = -0.115
    """The bundled recogniser's cosine, between the changed face and the original, that the steps aim for."""
    goal_per_step: float = -0.009
    """What each step adds to the goal. More steps fool this recogniser more than they fool others."""
    key_weight: float = 0.55
    """How strongly they also move the face toward its key's direction, which keeps protected photos apart."""
    rate: float = 0.35
    """The size of the first step, for variables that range from -1 to 1. It falls to zero over the steps."""
    fade: float = 1.03
    """The share of the change that a step of size 1 removes."""
    gain: float = 1.0
    """How quickly the steps grow for a face that is short of the goal, and shrink for one that is past it."""
    most_effort: float = 1.55
    """The most by which they grow."""
    limit: float = 0.9
    """The share of each field's reach past which the steps don't take it."""
    momentum: float = 0.0
    """The share of the earlier steps' gradient that each step keeps."""
    clip_strength: float = 1.2
    """The multiple of a fitted change that a clip gets. It has fewer steps, and a frame that matches is not redone."""
    dark_level: float = 0.45
    """A face whose middle is darker than this, with white as 1, gets more change, since a gain moves it less."""
    dark_boost: float = 0.3
    """The share more that the darkest faces get, in the goal and in each step."""
    small_scale: float = 1.6
    """A face that is enlarged by more than this for its crop, as one under 50 px wide is, gets larger steps."""
    most_boost: float = 2.5
    """The most by which they are larger."""
    weights: tuple[float, ...] = (0.65, 3.6, 0.8, 1.5, 0.55, 0.55, 0.25, 0.25)
    """How much the steps use each variable of the fields. More of the first smudges eyes; of the last, warps faces."""


@dataclass(frozen=True)
class Metadata:
    """Describes one defense: its kind, its input, what it was trained against, and the values tuned for it."""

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
    look_first: bool = False
    """Whether a fused graph applies its look before the faces' changes, as those of format version 2 do."""
    small_face_boost: float = 1.3
    """The most by which a face defense's change is strengthened for a small face."""
    network_strength: float = 1.0
    """The multiple of a face defense's output that is applied, or that gradient steps start from."""
    fitting: Fitting = Fitting()
    targets: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each recogniser that was trained against, and its name."""
    steps: int | None = None
    precision: Precision = "fp32"
    engine: EngineSettings = EngineSettings()
    fingerprint: str = ""
    """Part of the output for a test pattern, in hexadecimal. A backend must reproduce it before it is used."""
    format_version: int = FORMAT_VERSION

    def to_json(self) -> str:
        """Return the text that files store."""
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str | bytes | None, source: Path | str) -> "Metadata":
        """Read the stored text of any format version up to this one. An error names `source`."""
        if text is None:
            raise AurartError(f"{source}: not an aurart defense. Make one with `aurart export`.")
        if describes_standalone(text):
            raise AurartError(
                f"{source}: is a standalone file, which runs without aurart and is no defense. "
                "Give the defense that it was made from."
            )
        try:
            fields = json.loads(text)
            if fields["format_version"] > FORMAT_VERSION:
                raise AurartError(
                    f"{source}: has format version {fields['format_version']}, and this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade auramask-rt."
                )
            height, width = fields["crop"]
            bytes.fromhex(fields["fingerprint"])
            # What an earlier version lacks stands at its default, apart from the order in a fused graph.
            fields.setdefault("look_first", fields["kind"] == "fused")
            fitting = Fitting(**fields.get("fitting", {}))
            fitting = replace(fitting, weights=tuple(fitting.weights))
            *numbers, weights = astuple(fitting)
            numbers += [*weights, *(fields.get(name, 1) for name in ("small_face_boost", "network_strength"))]
            if not all(map(math.isfinite, numbers)) or len(weights) != len(Fitting.weights):
                raise ValueError("a setting is missing or not a finite number")
            nested = {"crop": (height, width), "engine": EngineSettings(**fields["engine"]), "fitting": fitting}
            return cls(**fields | nested | {"format_version": FORMAT_VERSION})
        except (ValueError, KeyError, TypeError) as error:
            raise AurartError(f"{source}: its metadata is damaged ({error})") from error


def describes_standalone(text: str | bytes | None) -> bool:
    """Tell whether stored metadata is that of a file from `aurart fuse --standalone`."""
    try:
        return json.loads(text or "")["kind"] == STANDALONE_KIND
    except (ValueError, KeyError, TypeError):
        return False
