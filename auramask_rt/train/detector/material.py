"""Reads and labels the pictures that a detector's recipe names."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from auramask_rt.evaluate.detection.scenes import read_scenes
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.media.folders import photos_in
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.runtime.progress import tracked
from auramask_rt.train.detector.labels import (
    label_background,
    label_crop,
    label_portrait,
    label_scene,
    with_hard_negatives,
)
from auramask_rt.train.detector.recipe import DetectorRecipe
from auramask_rt.train.detector.scene import Scene
from auramask_rt.train.detector.tiles import Material
from auramask_rt.train.storage.checkpoint import RunFolder


def load_material(recipe: DetectorRecipe, run: RunFolder) -> Material:
    """Read every picture of `recipe`. Its labels are computed once, and kept in the folder of `run`."""
    teacher, miner = Detector(recipe.teacher), Detector()
    annotations = read_scenes(recipe.scenes)
    backgrounds = photos_in([recipe.backgrounds] if isinstance(recipe.backgrounds, Path) else recipe.backgrounds)

    def scene(path: Path, pixels: np.ndarray) -> np.ndarray:
        return with_hard_negatives(label_scene(pixels, *annotations[path], teacher), pixels, miner)

    def background(_: Path, pixels: np.ndarray) -> np.ndarray:
        return label_background(pixels, [teacher, miner])

    def for_training(paths: list[Path]) -> list[Path]:
        return [path for index, path in enumerate(paths) if not recipe.hold_out_every or index % recipe.hold_out_every]

    def labelled(name: str, paths: list[Path], label: Callable[[Path, np.ndarray], np.ndarray]) -> list[Scene]:
        if not paths:
            return []
        pictures = [read_photo(path).pixels for path in tracked(paths, f"Reading {name}", len(paths))]

        def label_all() -> np.ndarray:
            each = map(label, tracked(paths, f"Labelling {name}", len(paths)), pictures)
            return np.vstack([np.insert(rows, 0, index, axis=1) for index, rows in enumerate(each)])

        table = run.cached(f"{name}-labels", [*teacher.files, *miner.files, recipe.scenes, *paths], label_all)
        split = np.split(table[:, 1:], np.searchsorted(table[:, 0], np.arange(1, len(paths))))
        return list(map(Scene.from_rows, pictures, split))

    return Material(
        scenes=labelled("scenes", for_training(list(annotations)), scene),
        portraits=labelled("portraits", photos_in(recipe.portraits), lambda _, pixels: label_portrait(pixels, teacher)),
        backgrounds=labelled("backgrounds", for_training(backgrounds), background),
        crops=labelled("crops", photos_in(recipe.face_crops), lambda _, pixels: label_crop(pixels, teacher)),
    )
