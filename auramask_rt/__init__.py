"""Photo filters that look like Instagram's and stop face recognisers from matching the person."""

from auramask_rt.runtime.backends import BACKENDS
from auramask_rt.runtime.batch.outcome import Outcome
from auramask_rt.runtime.batch.runner import Batch
from auramask_rt.runtime.choices import Choices, FaceChoice
from auramask_rt.runtime.choices.people import Person
from auramask_rt.runtime.errors import AurartError, NoFaceError, StillMatchesError
from auramask_rt.runtime.faces.face import Face
from auramask_rt.runtime.live.stream import Live, LiveFrame
from auramask_rt.runtime.looks import LOOKS
from auramask_rt.runtime.progress import Progress, reporting_progress
from auramask_rt.runtime.protector import Protector
from auramask_rt.runtime.results import FaceResult, FileResult, Protected

__all__ = [
    "BACKENDS",
    "LOOKS",
    "AurartError",
    "Batch",
    "Choices",
    "Face",
    "FaceChoice",
    "FaceResult",
    "FileResult",
    "Live",
    "LiveFrame",
    "NoFaceError",
    "Outcome",
    "Person",
    "Progress",
    "Protected",
    "Protector",
    "StillMatchesError",
    "reporting_progress",
]
