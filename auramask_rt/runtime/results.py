"""What was done to one picture or one file."""

from dataclasses import dataclass, field

import numpy as np

from auramask_rt.runtime.faces.face import Face


@dataclass(frozen=True, eq=False)
class Protected:
    """A protected picture."""

    image: np.ndarray
    faces: list[Face]
    """The confident faces. Empty if the picture got the look alone."""
    similarities: list[float] = field(default_factory=list)
    """For each face, the bundled recogniser's cosine with its original. Empty if the picture was not checked."""
    matching: list[int] = field(default_factory=list)
    """The indices of the faces that still match. Only a clip's frame can have any."""


@dataclass(frozen=True)
class FileResult:
    """Says which faces were protected in a file and, for a video or an animation, how its frames fared."""

    faces: list[Face]
    """The confident faces. For a clip, those of the frame that has most. Empty if the file got the look alone."""
    frames: int | None = None
    """How many frames the clip has. None for a still photo."""
    checked_frames: int = 0
    """In how many frames the protected faces were compared with their originals."""
    matching_frames: int = 0
    """In how many of those a face still matched its original."""
    stretches_without_face: list[tuple[float, float]] = field(default_factory=list)
    """The start and end, in seconds, of each stretch in which no face was found."""
