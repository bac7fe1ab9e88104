"""What a defense says about itself, in every file that holds one."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from auramask_rt.runtime.align import CROP_SIZE
from auramask_rt.runtime.errors import AurartError

FORMAT_VERSION = 1
METADATA_KEY = "aurart"
INPUT_NAME, OUTPUT_NAME = "crops", "changes"


@dataclass(frozen=True)
class Description:
    look: str
    """The look that is applied when the user names none."""
    bounds: dict[str, float]
    targets: dict[str, str]
    """The SHA-256 of each recogniser that was trained against, and its name."""
    steps: int
    kind: str = "face"
    crop: int = CROP_SIZE
    format_version: int = FORMAT_VERSION

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str | bytes | None, source: Path) -> "Description":
        if text is None:
            raise AurartError(f"{source}: not an aurart defense. Make one with `aurart train` and `aurart export`.")
        try:
            fields = json.loads(text)
            if fields["format_version"] > FORMAT_VERSION:
                raise AurartError(
                    f"{source}: has format version {fields['format_version']}, and this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade auramask-rt."
                )
            description = cls(**fields)
        except (ValueError, KeyError, TypeError) as error:
            raise AurartError(f"{source}: its description is damaged ({error})") from error
        if (description.kind, description.crop) != ("face", CROP_SIZE):
            raise AurartError(f"{source}: only face defenses on {CROP_SIZE} px crops are supported")
        return description
