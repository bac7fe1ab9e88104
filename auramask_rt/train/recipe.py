"""What a training run is told: read from a JSON file, overridden by flags, checked before any work."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.looks import LOOKS

ANY_LOOK = "any"
Paths = Annotated[list[Path], Field(min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class Schedule(Section):
    """What the defense's and the detector's recipes share."""

    format_version: Literal[1] = 1
    steps: PositiveInt = 10_000
    minutes: PositiveFloat | None = None
    batch_size: PositiveInt = 12
    learning_rate: PositiveFloat = 0.008
    weight_decay: NonNegativeFloat = 0.05
    seed: NonNegativeInt = 0


class Architecture(Section):
    name: Literal["vnet"] = "vnet"
    widths: Annotated[list[PositiveInt], Field(min_length=3, max_length=6)] = [16, 32, 64, 96, 128]
    convolutions: list[PositiveInt] = [1, 1, 2, 2, 2]

    @model_validator(mode="after")
    def _one_count_for_each_level(self) -> "Architecture":
        if len(self.widths) != len(self.convolutions):
            raise ValueError("widths and convolutions must be equally long")
        return self


class Bounds(Section):
    """The most that each field may change a face at strength 1."""

    warp: NonNegativeFloat = 1.5
    shade: NonNegativeFloat = 0.08
    contrast: NonNegativeFloat = 0.3
    residual: NonNegativeFloat = 0.04


class Aesthetics(Section):
    """Weights of the aesthetic losses, beside FEAT's 1."""

    ssim: NonNegativeFloat = 0.6
    mse: NonNegativeFloat = 0.0
    blemish: NonNegativeFloat = 0.9
    strain: NonNegativeFloat = 5.0
    shared: NonNegativeFloat = 250.0


class DefenseRecipe(Schedule):
    data: Paths
    targets: Paths
    looks: Annotated[list[str], Field(min_length=1)] = ["moon"]
    detector: str | None = None
    arch: Architecture = Architecture()
    bounds: Bounds = Bounds()
    aesthetics: Aesthetics = Aesthetics()

    @field_validator("looks")
    @classmethod
    def _known_looks(cls, looks: list[str]) -> list[str]:
        if unknown := set(looks) - {*LOOKS, ANY_LOOK}:
            raise ValueError(f"no look is called {min(unknown)!r}; choose from {', '.join(LOOKS)} or {ANY_LOOK}")
        return looks

    @model_validator(mode="after")
    def _a_face_for_each_target(self) -> "DefenseRecipe":
        if self.batch_size < len(self.targets):
            raise ValueError(f"batch_size must be at least the number of targets, {len(self.targets)}")
        return self


class DetectorRecipe(Schedule):
    scenes: Path
    portraits: Paths
    backgrounds: Path
    teacher: str = "yunet"


Recipe = TypeVar("Recipe", bound=Schedule)


def load_recipe(kind: type[Recipe], path: Path | None = None, **overrides: Any) -> Recipe:
    """The recipe in the file at `path`, if any, with the `overrides` that are set laid over it."""
    try:
        settings = json.loads(path.read_bytes()) if path else {}
    except (OSError, ValueError) as error:
        raise AurartError(f"{path}: not a readable JSON recipe ({error})") from error
    if not isinstance(settings, dict):
        raise AurartError(f"{path}: a recipe is a JSON object, not a {type(settings).__name__}")
    for key, value in overrides.items():
        if isinstance(value, dict) and isinstance(settings.get(key), dict):
            settings[key] |= value
        elif value not in (None, ()):
            settings[key] = value
    try:
        return kind.model_validate_json(json.dumps(settings, default=str))
    except ValidationError as error:
        faults = "; ".join(
            f"{'.'.join(map(str, fault['loc'])) or 'recipe'}: {fault['msg']}" for fault in error.errors()
        )
        raise AurartError(f"{path}: {faults}" if path else faults) from error
