"""Training tiles: parts of scenes and pasted portraits, at many sizes, turned and recoloured."""

from dataclasses import replace

import cv2
import numpy as np

from auramask_rt.runtime.faces.detector import LARGEST_FACE
from auramask_rt.train.detector.labels import Material
from auramask_rt.train.detector.scene import Scene

TILE = 160
SMALLEST_FACE = 12


class Tiles:
    def __init__(self, material: Material) -> None:
        self._material = material
        self._portraits = [scene for scene in material.portraits if not scene.ignored.all()]
        self._faces = [(scene, int(index)) for scene in material.scenes for index in np.flatnonzero(~scene.ignored)]
        # Faces with some detail teach the most, and a crowd must not drown the other scenes.
        weights = [min(scene.sizes[index], 36) ** 2 / len(scene.ignored) ** 0.25 for scene, index in self._faces]
        self._cumulative = np.cumsum(weights) / np.sum(weights)

    def draw(self, random: np.random.Generator) -> Scene:
        if random.random() < 0.45:
            scene, index = self._pick_face(0.25, random)
            size = min(_log_uniform(random, 24, 1.15 * LARGEST_FACE), 2.5 * scene.sizes[index])
            tile = _around_face(scene, index, size, TILE, 0.42, random)
        else:
            pool = self._material.scenes if random.random() < 0.6 else self._material.backgrounds
            tile = _anywhere(_pick(pool, random), random)
            for _ in range(random.integers(5)):
                tile = self._with_pasted_face(tile, random)
        tile = tile.mirrored() if random.random() < 0.5 else tile
        return replace(tile, pixels=_degraded(_recoloured(tile.pixels, random), random))

    def _pick_face(self, portrait_share: float, random: np.random.Generator) -> tuple[Scene, int]:
        if random.random() < portrait_share:
            return _pick(self._portraits, random), 0
        return self._faces[np.searchsorted(self._cumulative[:-1], random.random())]

    def _with_pasted_face(self, tile: Scene, random: np.random.Generator) -> Scene:
        scene, index = self._pick_face(0.15, random)
        size = min(_log_uniform(random, 18, 50), 2 * scene.sizes[index])
        patch = _around_face(scene, index, size, int(size * random.uniform(1.4, 2)), 0.1, random)
        return tile.pasted(patch, random.integers(0, TILE - len(patch.pixels), 2))


def _pick(scenes: list[Scene], random: np.random.Generator) -> Scene:
    return scenes[random.integers(len(scenes))]


def _log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** random.random())


def _turn(random: np.random.Generator, spread: float) -> complex:
    degrees = random.uniform(-50, 50) if random.random() < 0.12 else random.normal(0, spread)
    return complex(np.exp(1j * np.radians(degrees)))


def _around_face(scene: Scene, index: int, size: float, side: int, wander: float, random: np.random.Generator) -> Scene:
    target = side * (0.5 + random.uniform(-wander, wander, 2))
    return scene.viewed(scene.centres[index], target, size / scene.sizes[index], _turn(random, 11), side)


def _anywhere(scene: Scene, random: np.random.Generator) -> Scene:
    source = random.uniform(0.15, 0.85, 2) * scene.pixels.shape[1::-1]
    # With no face to keep upright, any angle is one more picture to learn from.
    turn = _turn(random, 9 if len(scene.ignored) else 90)
    return scene.viewed(source, np.full(2, TILE / 2), _log_uniform(random, 0.6, 2.2), turn, TILE)


def _recoloured(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    saturation = 0 if random.random() < 0.15 else random.uniform(0.5, 1.4)
    mix = (saturation * np.eye(3) + (1 - saturation) / 3) * random.lognormal(0, 0.06, (3, 1))
    curve = (np.arange(256) / 255) ** random.lognormal(0, 0.25) * random.uniform(0.6, 1.2) + random.normal(0.02, 0.05)
    return cv2.LUT(cv2.transform(pixels, mix), np.clip(curve * 255, 0, 255).astype(np.uint8))


def _degraded(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    kind = random.random()
    if kind < 0.1:
        return cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.5, 1.3))
    if kind < 0.2:
        grain = random.standard_normal((TILE, TILE, 1), np.float32) * random.uniform(2, 10)
        return np.clip(pixels + grain, 0, 255).astype(np.uint8)
    if kind < 0.45:
        # Resampling softens every tile, and photos come sharp.
        amount = random.uniform(0.3, 1.2)
        return cv2.addWeighted(pixels, 1 + amount, cv2.blur(pixels, (3, 3)), -amount, 0)
    return pixels
