"""What was done to one picture or one file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from auramask_rt.runtime.choices import Action, Box
from auramask_rt.runtime.faces.face import Face


@dataclass(frozen=True, kw_only=True)
class FaceResult:
    """Says what was done to one face. The fields' names are its keys in JSON."""

    box: Box
    """Left, top, right and bottom. A `FaceChoice` with this box, and this `frame`, picks this face."""
    action: Action
    """In a clip, what was done in most of its frames."""
    confident: bool = True
    """Whether it counts as a face. A tentative detection is changed or hidden too, but is not checked."""
    added: bool = False
    """Whether it comes from a choice's box, where no face was found."""
    similarity: float | None = None
    """The bundled recogniser's cosine with the original, if it was checked. In a clip, the highest."""
    still_matches: bool = False
    track: int | None = None
    """In a clip, the number that this face has in every frame. Someone who leaves and returns gets another."""
    frame: int | None = None
    """In a clip, the frame that `box` lies in."""
    start: float | None = None
    """In a clip, the second at which the face is first seen."""
    end: float | None = None
    frames: dict[Action, int] | None = None
    """In a clip, in how many frames each action was taken."""


def box_of(face: Face) -> Box:
    """Return a face's box as plain numbers, to a tenth of a pixel."""
    left, top, right, bottom = (round(float(each), 1) for each in face.box)
    return left, top, right, bottom


def status_of(changed: int, face_results: Sequence[FaceResult]) -> Literal["protected", "left", "look_only"]:
    """Name the status of a file that was written with so many faces protected or hidden."""
    return "protected" if changed else "left" if any(each.confident for each in face_results) else "look_only"


@dataclass(frozen=True, eq=False)
class Protected:
    """A protected picture."""

    image: np.ndarray
    faces: list[Face]
    """The confident faces that were protected, and then those that were hidden. Empty if it got the look alone."""
    similarities: list[float] = field(default_factory=list)
    """For each protected face, the bundled recogniser's cosine with its original. Empty if it was not checked."""
    matching: list[int] = field(default_factory=list)
    """The indices of the faces that still match. Only a clip's frame can have any."""
    face_results: list[FaceResult] = field(default_factory=list)
    """What was done to every face, the left and the tentative ones too."""

    @classmethod
    def of(cls, image: np.ndarray, faces: Sequence[Face], results: list[FaceResult]) -> "Protected":
        """Make one from every face of the picture, and what was done to each."""
        pairs = [pair for pair in zip(faces, results, strict=True) if pair[1].confident]
        changed = [pair for action in ("protect", "hide") for pair in pairs if pair[1].action == action]
        return cls(
            image,
            faces=[face for face, _ in changed],
            similarities=[result.similarity for _, result in changed if result.similarity is not None],
            matching=[at for at, (_, result) in enumerate(changed) if result.still_matches],
            face_results=results,
        )


@dataclass(frozen=True)
class FileResult:
    """Says which faces were protected in a file and, for a video or an animation, how its frames fared."""

    faces: list[Face]
    """The confident faces that were protected or hidden. For a clip, those of the frame that has most."""
    frames: int | None = None
    """How many frames the clip has. None for a still photo."""
    checked_frames: int = 0
    """In how many frames the protected faces were compared with their originals."""
    matching_frames: int = 0
    """In how many of those a face still matched its original."""
    stretches_without_face: list[tuple[float, float]] = field(default_factory=list)
    """The start and end, in seconds, of each stretch in which no face was found."""
    face_results: list[FaceResult] = field(default_factory=list)
    """What was done to every face. For a clip, to every track."""
