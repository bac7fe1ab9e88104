"""What a training run is told."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from auramask_rt.runtime.defenses.frame import PAPER_EYE_DISTANCE, PAPER_SIDE
from auramask_rt.runtime.looks import DEFAULT_LOOK, LOOKS
from auramask_rt.train.settings import Section, load_settings, read_settings

ANY_LOOK = "any"
PAPER_TARGETS = [Path("ArcFace"), Path("VGG-Face")]
Paths = Annotated[list[Path], Field(min_length=1)]
Widths = Annotated[list[PositiveInt], Field(min_length=3, max_length=6)]
Optimizer = Literal["muon", "adamw"]


class Schedule(Section):
    """What every recipe has."""

    format_version: Literal[1] = 1
    steps: PositiveInt = 10_000
    minutes: PositiveFloat | None = None
    batch_size: PositiveInt = 12
    optimizer: Optimizer = "muon"
    learning_rate: PositiveFloat = 0.008
    weight_decay: NonNegativeFloat = 0.05
    seed: NonNegativeInt = 0
    decay: Literal["linear", "none"] = "linear"
    precision: Literal["float32", "mixed_float16", "mixed_bfloat16"] = "float32"
    data_parallel: bool = False


class Architecture(Section):
    name: Literal["unet", "vnet", "r2unet", "attention-unet", "resunet-a"] = "vnet"
    widths: Widths = [16, 32, 64, 96, 128]
    convolutions: list[PositiveInt] = [1, 1, 2, 2, 2]
    recurrences: PositiveInt = 2
    dilations: Annotated[list[PositiveInt], Field(min_length=1)] = [1, 3, 15]

    @model_validator(mode="after")
    def _one_count_for_each_level(self) -> "Architecture":
        if len(self.widths) != len(self.convolutions):
            raise ValueError("widths and convolutions must be equally long")
        return self


class PaperArchitecture(Architecture):
    widths: Widths = [64, 128, 256, 512, 512]
    convolutions: list[PositiveInt] = [1, 2, 3, 3, 3]


class Bounds(Section):
    """The most that each field may change a face at strength 1."""

    warp: NonNegativeFloat = 1.5
    shade: NonNegativeFloat = 0.08
    contrast: NonNegativeFloat = 0.3
    residual: NonNegativeFloat = 0.04


class Aesthetics(Section):
    """Weights of the aesthetic losses, beside the protection loss's 1."""

    ssim: NonNegativeFloat = 0.0
    ssim_rgb: NonNegativeFloat = 0.0
    mse: NonNegativeFloat = 0.0
    mae: NonNegativeFloat = 0.0
    perceptual: NonNegativeFloat = 0.0
    lpips: NonNegativeFloat = 0.0
    topiq: NonNegativeFloat = 0.0
    custom: dict[str, NonNegativeFloat] = {}
    """By the import path of a `keras.Loss`."""

    def weights(self) -> dict[str, float]:
        return {name: weight for name, weight in (self.model_dump(exclude={"custom"}) | self.custom).items() if weight}


class FaceAesthetics(Aesthetics):
    ssim: NonNegativeFloat = 0.6
    blemish: NonNegativeFloat = 0.9
    strain: NonNegativeFloat = 5.0
    shared: NonNegativeFloat = 250.0


class FrameAesthetics(Aesthetics):
    ssim: NonNegativeFloat = 1.5
    mse: NonNegativeFloat = 60.0


class Margin(Section):
    """A protection loss that pushes hardest on the faces which are still most like their owners."""

    similarity: float = 0.05
    softness: PositiveFloat = 0.08
    weight: PositiveFloat = 2.0


class DefenseRecipe(Schedule):
    kind: str
    data: Paths
    targets: Paths = PAPER_TARGETS
    looks: Annotated[list[str], Field(min_length=1)] = [DEFAULT_LOOK]
    detector: str | None = None
    protection: Literal["fe", "fea", "feat"] = "feat"
    margin: Margin | None = None
    every_target: bool = False
    """Each picture meets every target and the terms are summed, as in the paper. Otherwise it meets one."""
    validation_share: Annotated[float, Field(ge=0, lt=1)] = 0.0
    start_from: Path | None = None

    @field_validator("looks")
    @classmethod
    def _known_looks(cls, looks: list[str]) -> list[str]:
        if unknown := set(looks) - {*LOOKS, ANY_LOOK}:
            raise ValueError(f"no look is called {min(unknown)!r}; choose from {', '.join(LOOKS)} or {ANY_LOOK}")
        return looks

    @model_validator(mode="after")
    def _a_face_for_each_target(self) -> "DefenseRecipe":
        if self.batch_size < self.groups:
            raise ValueError(f"batch_size must be at least the number of targets, {self.groups}")
        if self.margin and self.protection != "feat":
            raise ValueError("margin and protection each name the protection loss, so give only one")
        return self

    @property
    def groups(self) -> int:
        return 1 if self.every_target else len(self.targets)

    def shares(self) -> list[slice]:
        """The part of a batch that each target meets."""
        starts = [self.batch_size * index // self.groups for index in range(self.groups + 1)]
        return [slice(*pair) for pair in pairwise(starts)] * (len(self.targets) // self.groups)


class FaceRecipe(DefenseRecipe):
    kind: Literal["face"] = "face"
    arch: Architecture = Architecture()
    bounds: Bounds = Bounds()
    aesthetics: FaceAesthetics = FaceAesthetics()
    unlinking: NonNegativeFloat = 0.0
    """Above zero the network takes a key, and this weighs the likeness of one face under two keys."""
    rough_share: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The share of faces that are small, or that the target sees blurred."""

    @model_validator(mode="after")
    def _a_pair_for_each_target(self) -> "FaceRecipe":
        if self.unlinking and self.batch_size % (2 * self.groups):
            raise ValueError(f"with unlinking, batch_size must be a multiple of {2 * self.groups}")
        return self


class FrameRecipe(DefenseRecipe):
    kind: Literal["frame"] = "frame"
    arch: PaperArchitecture = PaperArchitecture()
    aesthetics: FrameAesthetics = FrameAesthetics()
    optimizer: Optimizer = "adamw"
    learning_rate: PositiveFloat = 0.0001
    epsilon: PositiveFloat | None = None
    eye_distance: PositiveFloat = PAPER_EYE_DISTANCE
    window: Annotated[int, Field(gt=0, multiple_of=32)] = PAPER_SIDE
    """The side of the training crops. A smaller one shows less around a face of the same size, and is quicker."""
    framing: Literal["aligned", "paper"] = "aligned"
    """The paper takes the middle of each photo, augments it, and shows the targets all of it."""

    @model_validator(mode="after")
    def _one_look(self) -> "FrameRecipe":
        if len(self.looks) != 1 or self.looks == [ANY_LOOK]:
            raise ValueError("a frame defense imitates one look, so looks must name exactly one")
        return self


def load_defense_recipe(path: Path | None = None, **overrides: Any) -> FaceRecipe | FrameRecipe:
    if read_settings(path, **overrides).get("kind") == "frame":
        return load_settings(FrameRecipe, path, **overrides)
    return load_settings(FaceRecipe, path, **overrides)
