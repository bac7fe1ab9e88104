"""The kinds of defense, their keys, and the gradient steps that fit a change to one face."""

from pathlib import Path

from auramask_rt.runtime.defenses.base import Defense
from auramask_rt.runtime.defenses.face import FaceDefense
from auramask_rt.runtime.defenses.frame import FrameDefense
from auramask_rt.runtime.defenses.fused import FusedDefense
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.models.metadata import Metadata

KINDS: dict[str, type[Defense]] = {"face": FaceDefense, "frame": FrameDefense, "fused": FusedDefense}


def defense_for(metadata: Metadata, source: Path | str = "the defense") -> Defense:
    """Return the defense that `metadata` describes. An error names `source`."""
    try:
        if metadata.kind not in KINDS:
            raise ValueError(f"no kind of defense is called {metadata.kind!r}")
        return KINDS[metadata.kind](metadata)
    except (ValueError, TypeError) as error:
        raise AurartError(f"{source}: its metadata is damaged ({error})") from error
