"""What a recogniser's training run is told."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from auramask_rt.train.recipe import Paths, Schedule

Share = Annotated[float, Field(ge=0, le=1)]


class RecogniserRecipe(Schedule):
    """The settings of `aurart recogniser train`."""

    data: Paths
    teachers: Annotated[dict[Path, PositiveFloat], Field(min_length=1)]
    """The recognisers to imitate, each with its weight."""
    detector: str | None = None
    start_from: Path | None = None
    batch_size: Annotated[PositiveInt, Field(multiple_of=2)] = 64
    learning_rate: PositiveFloat = 0.004
    live_teachers: bool = False
    """Whether the teachers label every varied face, which suits a GPU. Otherwise they label each photo once."""
    morph_share: Share = 0.3
    """With live teachers, the share of faces that are blended with another, and the share that are reshaped."""
    attack_steps: Annotated[int, Field(ge=0)] = 4
    """With live teachers, half of each batch is first changed by this many gradient steps against the student."""
