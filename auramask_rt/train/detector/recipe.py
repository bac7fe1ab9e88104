"""The settings of a detector's training run."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat

from auramask_rt.train.recipe import Paths, Schedule


class DetectorRecipe(Schedule):
    """Names the data that a detector learns from, beside the schedule that every recipe has."""

    scenes: Path
    """A JSON file of face boxes, beside a folder of photos that has the same name."""
    portraits: Paths
    """Folders of photos of one person each, which the teacher labels."""
    backgrounds: Path | Paths
    """One or more folders of photos with no face."""
    face_crops: list[Path] = []
    """Folders of tightly cropped faces, which are blended over the faces of scenes and portraits."""
    teacher: str = "yunet"
    """The detector that gives all landmarks, and the portraits' boxes."""
    hold_out_every: Annotated[int, Field(ge=2)] | None = None
    """Keep every nth scene and background out of training, starting with the first, to choose thresholds on."""
    smallest_face: NonNegativeFloat = 0
    """Faces of fewer pixels are not learnt. A network that will only refine sees small faces enlarged."""
    start_from: Path | None = None
    """A `.keras` detector whose weights the run starts with."""
    precision: Literal["float32"] = "float32"
