"""A picture whose labels follow it when it is moved, turned or pasted on."""

from dataclasses import dataclass

import cv2
import numpy as np

from auramask_rt.runtime.faces.alignment import resample, transform

MIRRORED = [0, 1, 3, 2, 4, 6, 5]


@dataclass(frozen=True)
class Scene:
    pixels: np.ndarray
    points: np.ndarray
    """Nx7x2: two box corners, then the landmarks, which are NaN where unknown."""
    ignored: np.ndarray

    @property
    def centres(self) -> np.ndarray:
        return self.points[:, :2].mean(axis=1)

    @property
    def sides(self) -> np.ndarray:
        return np.maximum(self.points[:, 1] - self.points[:, 0], 1)

    @property
    def sizes(self) -> np.ndarray:
        return self.sides.max(axis=1)

    def viewed(self, source: np.ndarray, target: np.ndarray, zoom: float, turn: complex, side: int) -> "Scene":
        """A square view with the point `source` at `target`. `turn` is a unit complex number."""
        linear = zoom * np.array([[turn.real, -turn.imag], [turn.imag, turn.real]])
        matrix = np.column_stack([linear, target - linear @ source])
        # A turned face keeps a tight box, as an ellipse would.
        halves = np.sqrt(self.sides**2 @ (linear**2).T) / 2
        centres = transform(self.centres, matrix)
        points = transform(self.points, matrix)
        points[:, 0], points[:, 1] = centres - halves, centres + halves
        return Scene(resample(self.pixels, matrix, (side, side), cv2.BORDER_CONSTANT), points, self.ignored)

    def mirrored(self) -> "Scene":
        points = self.points[:, MIRRORED] * [-1, 1] + [self.pixels.shape[1] - 1, 0]
        points[:, :2, 0] = points[:, 1::-1, 0]
        return Scene(cv2.flip(self.pixels, 1), points, self.ignored)

    def pasted(self, patch: "Scene", corner: np.ndarray) -> "Scene":
        left, top = corner
        side = len(patch.pixels)
        pixels = self.pixels.copy()
        pixels[top : top + side, left : left + side] = patch.pixels
        # Faces that the patch hides in full are gone, and those that its edge cuts are ignored.
        reach = np.abs(self.centres - corner - side / 2).max(axis=1) - side / 2
        seen, cut = reach > -self.sizes / 3, reach < self.sizes / 4
        patch_reach = np.abs(patch.centres - side / 2).max(axis=1) - side / 2
        kept, patch_cut = patch_reach < patch.sizes / 3, patch_reach > -patch.sizes / 8
        return Scene(
            pixels,
            np.concatenate([self.points[seen], patch.points[kept] + corner]),
            np.concatenate([(self.ignored | cut)[seen], (patch.ignored | patch_cut)[kept]]),
        )
