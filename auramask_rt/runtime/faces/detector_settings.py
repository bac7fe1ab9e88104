"""The values that were tuned for one face detector. They travel in its ONNX file's metadata."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from auramask_rt.runtime.errors import AurartError

METADATA_KEY = "aurart.detector"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class DetectorSettings:
    """Holds a detector's thresholds. The defaults are for a file that states none, such as YuNet's."""

    proposal_score: float = 0.3
    """The least score with which a proposal is refined."""
    tentative_score: float = 0.64
    """The least score of a detection. One below `confident_score` is changed like a face, but not counted as one."""
    confident_score: float = 0.64
    """The least score of a detection that counts as a face."""
    upright_score: float = 0.985
    """The least score that shows that a face was seen the right way up."""
    nested_score: float = 0.9
    """The least score of a small detection that lies on a larger face. Below it, it is taken for an ear or a chin."""
    tracking_score: float = 0.5
    """The least refinement score that confirms a track in a frame where its face was not detected."""
    new_track_score: float = 0.0
    """The least score with which a small detection starts a track. A real face has many frames to reach it in."""
    small_face_penalty: float = 0.0
    """The share of its gap to `confident_score` that a detection of 16 px loses. Most false positives are small."""
    search_turns: bool = False
    """Whether the picture is also searched turned. That needs a refinement network which rejects turned faces."""

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not 0 <= value <= 1:
                raise AurartError(f"{name} must be between 0 and 1, not {value}")
        if self.confident_score < self.tentative_score:
            raise AurartError(f"confident_score must be at least tentative_score, {self.tentative_score}")

    def with_min_score(self, min_score: float) -> "DetectorSettings":
        """Give a copy that keeps the detections from `min_score` up."""
        return replace(self, tentative_score=min_score, confident_score=max(self.confident_score, min_score))

    def to_json(self) -> str:
        """Give the text that is stored under `METADATA_KEY`."""
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str | None, source: Path) -> "DetectorSettings":
        """Read what `to_json` wrote into the file `source`. None gives the defaults."""
        if text is None:
            return cls()
        try:
            fields = json.loads(text)
            if (version := fields.pop("format_version")) <= FORMAT_VERSION:
                return cls(**fields)
        except (AurartError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise AurartError(f"{source}: its detector settings are damaged ({error})") from error
        raise AurartError(
            f"{source}: has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade auramask-rt."
        )
