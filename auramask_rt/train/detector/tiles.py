"""Draws training tiles: parts of scenes and portraits at many sizes, tilted, recoloured and pasted together."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.proposals import LARGEST_FACE
from auramask_rt.train.detector.blending import blend_patch, fill_void, swap_face
from auramask_rt.train.detector.photometry import degraded, log_uniform, recoloured, relit
from auramask_rt.train.detector.scene import Label, Scene

TILE = 160
SMALLEST_FACE = 12

Item = TypeVar("Item")
Box = tuple[Scene, int]
"""A scene, and the index of one of its boxes."""


@dataclass(frozen=True)
class Material:
    """Holds the labelled pictures that tiles are cut from."""

    scenes: list[Scene]
    portraits: list[Scene]
    backgrounds: list[Scene]
    crops: list[Scene]
    """Tight crops of one face each, with nothing of its surroundings."""


class Tiles:
    """Draws random training tiles from `material`. Most faces in them are within 50 degrees of upright."""

    def __init__(self, material: Material) -> None:
        self._material = material
        self._crops = [crop for crop in material.crops if len(crop.labels)]
        self._portraits = _boxes(material.portraits, Label.FACE)
        self._faces = _boxes(material.scenes, Label.FACE) + _boxes(material.scenes, Label.BOX_ONLY)
        if not (self._faces and self._portraits and material.backgrounds):
            raise AurartError("training needs a face in the scenes, a face in the portraits, and a background")
        # Faces with some detail teach the most, and a crowd must not drown the other scenes.
        weights = [min(scene.sizes[index], 40) ** 2.5 / len(scene.labels) ** 0.25 for scene, index in self._faces]
        self._cumulative = np.cumsum(weights) / np.sum(weights)
        pools = (_boxes(scenes, Label.HARD_NEGATIVE) for scenes in (material.scenes, material.backgrounds))
        self._hard_negatives = [pool for pool in pools if pool]

    def draw(self, random: np.random.Generator) -> Scene:
        """Draw one tile of `TILE` pixels a side."""
        if random.random() < 0.5:
            scene, index = self._pick_face(0.27, random)
            # Refinement shows faces at about 56 px, so that size gets more than its share.
            sizes = (44, 70) if random.random() < 0.35 else (24, 1.15 * LARGEST_FACE)
            size = min(log_uniform(random, *sizes), 2.5 * scene.sizes[index])
            tile = self._varied(_around((scene, index), size, TILE, 0.42, _tilt(random), random), size, random)
        else:
            tile = self._backdrop(random)
            for _ in range(random.integers(4)):
                tile = self._with_pasted_patch(tile, random)
        if random.random() < 0.7:
            fill_void(tile, _anywhere(_pick(self._material.backgrounds, random), random.uniform(-180, 180), random))
        tile = tile.mirrored() if random.random() < 0.5 else tile
        pixels = recoloured(tile.pixels, random, tint=0.07 if random.random() < 0.85 else 0.25)
        return replace(tile, pixels=relit(degraded(pixels, random), random))

    def _pick_face(self, portrait_share: float, random: np.random.Generator) -> Box:
        if random.random() < portrait_share:
            return _pick(self._portraits, random)
        return self._faces[np.searchsorted(self._cumulative[:-1], random.random())]

    def _backdrop(self, random: np.random.Generator) -> Scene:
        """A view that is chosen for what is no face in it."""
        kind = random.random()
        # Refinement turns a proposal whichever way it seems to be up, so it meets scenes at every angle.
        degrees = random.uniform(-180, 180) if random.random() < 0.4 else _tilt(random)
        if kind < 0.35 and self._hard_negatives:
            scene, index = box = _pick(_pick(self._hard_negatives, random), random)
            return _around(box, min(log_uniform(random, 22, 100), 3 * scene.sizes[index]), TILE, 0.3, degrees, random)
        if kind > 0.92:
            # In a close-up an eye, an ear or a collar has the size of a face.
            size = log_uniform(random, 250, 520)
            return _around(_pick(self._portraits, random), size, TILE, size / TILE * 0.6, degrees, random)
        scene = _pick(self._material.scenes if kind < 0.63 else self._material.backgrounds, random)
        return _anywhere(scene, degrees, random)

    def _with_pasted_patch(self, tile: Scene, random: np.random.Generator) -> Scene:
        # Some patches hold no face, or their edges would give the faces away.
        is_face = random.random() < 0.75 or not self._hard_negatives
        scene, index = box = (
            self._pick_face(0.12, random) if is_face else _pick(_pick(self._hard_negatives, random), random)
        )
        size = min(log_uniform(random, 18, 58), 2 * scene.sizes[index])
        patch = _around(box, size, max(int(size * random.uniform(1.4, 1.9)), 4), 0.1, _tilt(random), random)
        return tile.pasted(patch, random.integers(0, TILE - len(patch.pixels), 2))

    def _varied(self, tile: Scene, size: float, random: np.random.Generator) -> Scene:
        """Sometimes give the face that is nearest to `size` another person's features, or hide a part of it."""
        if not len(tile.labels) or size < 24:
            return tile
        index = int(np.abs(tile.sizes - size).argmin())
        if self._crops and tile.labels[index] == Label.FACE and random.random() < 0.4:
            swap_face(tile, index, [_pick(self._crops, random) for _ in range(3)])
        if random.random() < 0.25:
            pixels = _pick(self._material.backgrounds, random).pixels
            sides = np.minimum(size * random.uniform(0.35, 0.9, 2), pixels.shape[:2]).astype(int)
            top, left = random.integers(0, np.subtract(pixels.shape[:2], sides) + 1)
            angle = random.uniform(0, 2 * np.pi)
            centre = tile.centres[index] + size * random.uniform(0.25, 0.5) * np.array([np.cos(angle), np.sin(angle)])
            blend_patch(tile, pixels[top : top + sides[0], left : left + sides[1]], centre)
        return tile


def _boxes(scenes: list[Scene], label: Label) -> list[Box]:
    return [(scene, int(index)) for scene in scenes for index in np.flatnonzero(scene.labels == label)]


def _pick(items: list[Item], random: np.random.Generator) -> Item:
    return items[random.integers(len(items))]


def _tilt(random: np.random.Generator) -> float:
    return random.uniform(-50, 50) if random.random() < 0.25 else random.normal(0, 9)


def _linear(zoom: float, degrees: float, random: np.random.Generator) -> np.ndarray:
    cos, sin, stretch = np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), random.lognormal(0, 0.05)
    return zoom * np.array([[cos * stretch, -sin / stretch], [sin * stretch, cos / stretch]])


def _anywhere(scene: Scene, degrees: float, random: np.random.Generator) -> Scene:
    source = random.uniform(0.15, 0.85, 2) * scene.pixels.shape[1::-1]
    return scene.viewed(source, np.full(2, TILE / 2), _linear(log_uniform(random, 0.5, 2.2), degrees, random), TILE)


def _around(box: Box, size: float, side: int, wander: float, degrees: float, random: np.random.Generator) -> Scene:
    """A view in which `box` has `size` pixels, and lies up to `wander` sides off the centre."""
    scene, index = box
    target = side * (0.5 + random.uniform(-wander, wander, 2))
    return scene.viewed(scene.centres[index], target, _linear(size / scene.sizes[index], degrees, random), side)
