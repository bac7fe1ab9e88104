"""What a batch did with each file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from auramask_rt.runtime.results import FaceResult

Status = Literal[
    "protected", "left", "look_only", "no_face", "still_matches", "outdated", "not_a_photo", "own_output", "failed"
]
UNSUCCESSFUL: tuple[Status, ...] = ("still_matches", "outdated", "failed")
"""The statuses that make `aurart apply` exit with status 1."""
CLIP_FIGURES = ("frames", "checked_frames", "matching_frames", "stretches_without_face")
"""The fields that `Outcome` takes over from a clip's `FileResult`."""


@dataclass(frozen=True)
class Outcome:
    """What happened to one file. The fields' names are the keys of each file in `aurart apply --json`."""

    source: Path
    status: Status
    output: Path | None = None
    """The copy, if the status is `protected`, `left` or `look_only`."""
    faces: int = 0
    """How many confident faces were protected or hidden. For a clip, in the frame that has most."""
    already_done: bool = False
    """Whether an earlier run wrote the copy, with the same settings."""
    error: str | None = None
    """What went wrong, beginning with the file's name."""
    frames: int | None = None
    """How many frames a clip has. None for a photo."""
    checked_frames: int = 0
    """In how many of them the protected faces were compared with their originals."""
    matching_frames: int = 0
    """In how many of those a face still matched its original."""
    stretches_without_face: list[tuple[float, float]] = field(default_factory=list)
    """The start and end, in seconds, of each stretch of a clip in which no face was found."""
    face_results: list[FaceResult] = field(default_factory=list)
    """What was done to every face. For a clip, to every track."""
