"""What a training run is told."""

from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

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
from auramask_rt.runtime.faces.recogniser import BUNDLED_NAME
from auramask_rt.runtime.looks import DEFAULT_LOOK, LOOKS, NO_LOOK
from auramask_rt.train.names import ArchitectureName, ProtectionLoss, TrainingPrecision
from auramask_rt.train.settings import Section, check_settings, load_settings, read_settings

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
    precision: TrainingPrecision = "float32"
    data_parallel: bool = False


class Architecture(Section):
    """An encoder-decoder, with a width and a count of convolutions for each level, finest first."""

    name: ArchitectureName = "vnet"
    widths: Widths = [16, 32, 64, 96, 128]
    convolutions: list[PositiveInt] = [1, 1, 2, 2, 2]
    recurrences: PositiveInt = 2
    dilations: Annotated[list[PositiveInt], Field(min_length=1)] = [1, 3, 15]

    @model_validator(mode="after")
    def _one_count_for_each_level(self) -> "Architecture":
        if len(self.widths) != len(self.convolutions):
            raise ValueError("widths and convolutions must be equally long")
        return self


class DecoderArchitecture(Architecture):
    """The decoder of a face defense, with a level for each of the recogniser's stages."""

    widths: Widths = [32, 64, 128, 160]
    convolutions: list[PositiveInt] = [1, 2, 2, 2]


class PaperArchitecture(Architecture):
    """The paper's sizes."""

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
        """Return each weight that is above zero, by the name of its loss."""
        return {name: weight for name, weight in (self.model_dump(exclude={"custom"}) | self.custom).items() if weight}


class BoundedAesthetics(Aesthetics):
    """The aesthetic weights of a face defense with `bounds`."""

    ssim: NonNegativeFloat = 0.6
    blemish: NonNegativeFloat = 0.9
    strain: NonNegativeFloat = 5.0
    shared: NonNegativeFloat = 250.0


class FaceAesthetics(Aesthetics):
    """The aesthetic weights of a face defense."""

    ssim: NonNegativeFloat = 1.2
    mse: NonNegativeFloat = 30.0
    blemish: NonNegativeFloat = 0.2
    strain: NonNegativeFloat = 1.5
    shared: NonNegativeFloat = 60.0
    size: NonNegativeFloat = 0.3


class FrameAesthetics(Aesthetics):
    """The aesthetic weights of a frame defense."""

    ssim: NonNegativeFloat = 1.5
    mse: NonNegativeFloat = 60.0


class Margin(Section):
    """A protection loss that pushes hardest on the faces which are still most like their owners."""

    similarity: float = 0.05
    softness: PositiveFloat = 0.08
    weight: PositiveFloat = 2.0


class Share(NamedTuple):
    """One target's part of each batch, and its weight in the protection loss."""

    target: Path
    pictures: slice
    weight: float


class DefenseRecipe(Schedule):
    """What the recipes of all defenses have."""

    kind: str
    data: Paths
    targets: Paths = PAPER_TARGETS
    looks: Annotated[list[str], Field(min_length=1)] = [DEFAULT_LOOK]
    detector: str | None = None
    protection: ProtectionLoss = "feat"
    margin: Margin | None = None
    every_target: bool = False
    """Each picture meets every target and the terms are summed, as in the paper. Otherwise it meets one."""
    validation_share: Annotated[float, Field(ge=0, lt=1)] = 0.0
    start_from: Path | None = None

    @field_validator("looks")
    @classmethod
    def _known_looks(cls, looks: list[str]) -> list[str]:
        if unknown := set(looks) - {*LOOKS, NO_LOOK, ANY_LOOK}:
            raise ValueError(
                f"no look is called {min(unknown)!r}; choose from {', '.join(LOOKS)}, {NO_LOOK} or {ANY_LOOK}"
            )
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
        """How many parts a batch is split into, for different targets."""
        return 1 if self.every_target else len(self.targets)

    def shares(self) -> list[Share]:
        """Say which part of a batch each target meets. A target that is listed twice in a row gets twice the weight."""
        shares, first = [], 0
        for source, listings in groupby(self.targets):
            last = first + (count := len(list(listings)))
            start, stop = (
                self.batch_size * each // self.groups for each in ((0, 1) if self.every_target else (first, last))
            )
            shares.append(Share(source, slice(start, stop), count / self.groups))
            first = last
        return shares


class AnyFaceRecipe(DefenseRecipe):
    """What the recipes of both face networks have."""

    kind: Literal["face"] = "face"
    unlinking: NonNegativeFloat = 0.0
    """Above zero the network takes a key, and this weighs the likeness of one face under two keys."""
    rough_share: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The share of faces that are small, or that the target sees blurred."""

    @model_validator(mode="after")
    def _a_pair_for_each_target(self) -> "AnyFaceRecipe":
        if self.unlinking and self.batch_size % (2 * self.groups):
            raise ValueError(f"with unlinking, batch_size must be a multiple of {2 * self.groups}")
        return self


class FaceRecipe(AnyFaceRecipe):
    """The recipe of a face defense: a decoder behind the frozen recogniser."""

    targets: Paths = [Path(BUNDLED_NAME)]
    encoder: Path = Path(BUNDLED_NAME)
    """The bundled recogniser, or another from `aurart recogniser export`."""
    arch: DecoderArchitecture = DecoderArchitecture()
    aesthetics: FaceAesthetics = FaceAesthetics()
    margin: Margin | None = Margin(similarity=-0.15, softness=0.12, weight=1.3)
    unlinking: NonNegativeFloat = 0.5
    rough_share: Annotated[float, Field(ge=0, le=1)] = 0.1
    learning_rate: PositiveFloat = 0.005


class BoundedRecipe(AnyFaceRecipe):
    """The recipe of a face defense with an encoder of its own, and with `bounds` on a few smooth fields."""

    arch: Architecture = Architecture()
    bounds: Bounds = Bounds()
    aesthetics: BoundedAesthetics = BoundedAesthetics()


class FrameRecipe(DefenseRecipe):
    """The recipe of the paper's kind of defense, which gives the finished picture."""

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


AnyRecipe = FaceRecipe | BoundedRecipe | FrameRecipe


def load_defense_recipe(path: Path | None = None, **overrides: Any) -> AnyRecipe:
    """Read and check the JSON recipe at `path`. The keys in `overrides` win over the file's."""
    settings = read_settings(path, **overrides)
    if settings.get("kind") == "frame":
        return load_settings(FrameRecipe, path, **overrides)
    widths = settings["arch"].get("widths") if isinstance(settings.get("arch"), dict) else None
    if "bounds" in settings or (isinstance(widths, list) and len(widths) != len(DecoderArchitecture().widths)):
        return load_settings(BoundedRecipe, path, **overrides)
    # Defaults give way to what the recipe does say: a protection loss, or batches that can't be made of pairs.
    defaults: dict[str, Any] = {"margin": None} if "protection" in settings else {}
    groups = (
        1
        if settings.get("every_target") or not isinstance(settings.get("targets"), list | tuple)
        else len(settings["targets"])
    )
    size = settings.get("batch_size", Schedule().batch_size)
    if isinstance(size, int) and groups and size % (2 * groups):
        defaults["unlinking"] = 0
    return check_settings(FaceRecipe, defaults | settings, path)
