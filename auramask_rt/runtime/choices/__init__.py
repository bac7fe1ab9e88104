"""A choice for each face: protect it, hide it under a cover, or leave it as it is."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from auramask_rt.runtime.choices.people import Person
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.face import Face, overlaps

Action = Literal["protect", "hide", "leave"]
Box = tuple[float, float, float, float]

SAFEST_FIRST: tuple[Action, ...] = ("hide", "protect", "leave")
MIN_BOX_SIDE, MAX_COORDINATE = 4, 1_000_000
LEAST_OVERLAP: dict[Action, float] = {"hide": 0.3, "protect": 0.3, "leave": 0.5}
"""The intersection over union from which a choice's box means a face that was found."""


@dataclass(frozen=True)
class FaceChoice:
    """Says what to do with the face in one box. In a photo, a box where no face was found adds one."""

    box: Box
    """Left, top, right and bottom, in the pixels of the picture as a viewer shows it."""
    action: Action = "protect"
    redo: int = 0
    """Each number gives this face of a photo another key. Under one `seed` the other faces stay as they are."""
    frame: int | None = None
    """For a clip, the frame that the box lies in, counted from 0. The choice holds for that person throughout."""

    def __post_init__(self) -> None:
        if len(self.box) != 4 or not all(math.isfinite(each) and abs(each) <= MAX_COORDINATE for each in self.box):
            raise AurartError(f"a box is four numbers of pixels, for left, top, right and bottom, not {self.box}")
        object.__setattr__(self, "box", tuple(map(float, self.box)))
        left, top, right, bottom = self.box
        if min(right - left, bottom - top) < MIN_BOX_SIDE:
            raise AurartError(f"the box {self.box} (left, top, right, bottom) is under {MIN_BOX_SIDE} px on a side")
        if self.action not in SAFEST_FIRST:
            raise AurartError(f"no action is called {self.action!r}; choose from protect, hide or leave")
        if self.redo < 0 or (self.frame or 0) < 0:
            raise AurartError("a face's redo and frame must be 0 or more")

    def pick(self, faces: Sequence[Face]) -> int | None:
        """Return the index of the face that this choice's box lies on, or None."""
        shares = overlaps(np.array([self.box]), np.reshape([face.box for face in faces], (-1, 4)))[0]
        return int(shares.argmax()) if shares.max(initial=0) >= LEAST_OVERLAP[self.action] else None


@dataclass(frozen=True)
class Choices:
    """Says which faces to hide, to leave, to add or to redo. Every other face is protected.

    Where choices disagree about a face the safest holds: hide, then protect, then leave.
    """

    faces: Sequence[FaceChoice] = ()
    """Choices by place."""
    hide: Sequence[Person] = ()
    """People from `Protector.person`, who are hidden wherever they match even weakly."""
    leave: Sequence[Person] = ()
    """People who are left as they are, but only where they match strongly."""

    def __bool__(self) -> bool:
        return bool(self.faces or self.hide or self.leave)

    @property
    def digest(self) -> str:
        """A digest that tells these choices from others."""
        people = [sorted({person.digest for person in group}) for group in (self.hide, self.leave)]
        return hashlib.sha256(repr((list(self.faces), people)).encode()).hexdigest()


NO_CHOICES = Choices()


def safest(actions: Sequence[Action | None]) -> Action:
    """Return the safest of the actions that were asked for, or `"protect"` if none was."""
    return next((action for action in SAFEST_FIRST if action in actions), "protect")
