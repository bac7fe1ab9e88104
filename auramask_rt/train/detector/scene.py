"""A picture whose labels follow it when it is moved, turned or pasted on."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import cv2
import numpy as np

from auramask_rt.runtime.faces.alignment import resample, transform

MIRRORED = [0, 1, 3, 2, 4, 6, 5]


class Label(IntEnum):
    """Says what is known about one box of a training picture."""

    FACE = 0
    BOX_ONLY = 1
    """A face whose landmarks are a guess, which tells only which way is up."""
    IGNORED = 2
    """Neither detecting it nor missing it is wrong."""
    HARD_NEGATIVE = 3
    """No face, though a detector took it for one."""


@dataclass(frozen=True)
class Scene:
    """Holds an RGB picture with its labelled boxes."""

    pixels: np.ndarray
    points: np.ndarray
    """Nx7x2: two box corners, then the landmarks."""
    labels: np.ndarray
    """The `Label` of each box."""

    @classmethod
    def from_rows(cls, pixels: np.ndarray, rows: np.ndarray) -> "Scene":
        """Make a scene from a table whose rows hold seven points and a label."""
        return cls(pixels, rows[:, :-1].reshape(-1, 7, 2), rows[:, -1].astype(int))

    @cached_property
    def centres(self) -> np.ndarray:
        """Give the centre of each box."""
        return (self.points[:, 0] + self.points[:, 1]) / 2

    @cached_property
    def sides(self) -> np.ndarray:
        """Give the width and height of each box."""
        return np.maximum(self.points[:, 1] - self.points[:, 0], 1)

    @cached_property
    def sizes(self) -> np.ndarray:
        """Give the longer side of each box."""
        return np.maximum(self.sides[:, 0], self.sides[:, 1])

    def viewed(self, source: np.ndarray, target: np.ndarray, linear: np.ndarray, side: int) -> "Scene":
        """Cut a square of `side` pixels, mapped by the 2x2 matrix `linear`, with the point `source` at `target`."""
        matrix = np.column_stack([linear, target - linear @ source])
        # A turned face keeps a tight box, as an ellipse would.
        halves = np.sqrt(self.sides**2 @ (linear**2).T) / 2
        centres = transform(self.centres, matrix)
        seen = (np.abs(centres - side / 2) < side / 2 + halves).all(axis=1) & (self.labels != Label.HARD_NEGATIVE)
        points = transform(self.points[seen], matrix)
        points[:, 0], points[:, 1] = (centres - halves)[seen], (centres + halves)[seen]
        return Scene(resample(self.pixels, matrix, (side, side), cv2.BORDER_CONSTANT), points, self.labels[seen])

    def mirrored(self) -> "Scene":
        """Flip the scene left to right."""
        points = self.points[:, MIRRORED] * [-1, 1] + [self.pixels.shape[1] - 1, 0]
        points[:, :2, 0] = points[:, 1::-1, 0]
        return Scene(cv2.flip(self.pixels, 1), points, self.labels)

    def pasted(self, patch: "Scene", corner: np.ndarray) -> "Scene":
        """Lay the square `patch` over the scene, with its top left at `corner`."""
        left, top = corner
        side = len(patch.pixels)
        pixels = self.pixels.copy()
        pixels[top : top + side, left : left + side] = patch.pixels
        # Faces that the patch hides in full are gone, and those that its edge cuts are ignored.
        reach = np.abs(self.centres - corner - side / 2).max(axis=1) - side / 2
        seen, cut = reach > -self.sizes / 3, reach < self.sizes / 4
        patch_reach = np.abs(patch.centres - side / 2).max(axis=1) - side / 2
        kept, patch_cut = patch_reach < patch.sizes / 3, patch_reach > -patch.sizes / 8
        labels, patch_labels = (
            np.where(cut, Label.IGNORED, self.labels),
            np.where(patch_cut, Label.IGNORED, patch.labels),
        )
        return Scene(
            pixels,
            np.concatenate([self.points[seen], patch.points[kept] + corner]),
            np.concatenate([labels[seen], patch_labels[kept]]),
        )
