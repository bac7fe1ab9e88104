"""The kinds of defense: what each shows its network, and what it makes of the answer."""

from auramask_rt.runtime.defenses.face import FaceDefense
from auramask_rt.runtime.defenses.frame import FrameDefense
from auramask_rt.runtime.description import Description

Defense = FaceDefense | FrameDefense


def defense_for(description: Description) -> Defense:
    return FrameDefense(description) if description.kind == "frame" else FaceDefense(description)
