"""Labelled pictures for the detector. Scenes bring their own boxes; a teacher gives the rest."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from auramask_rt.evaluate.detection.scenes import read_scenes
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.face import Face, overlaps
from auramask_rt.runtime.media.folders import photos_in
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.train.detector.recipe import DetectorRecipe
from auramask_rt.train.detector.scene import Scene
from auramask_rt.train.storage.checkpoint import RunFolder

TEACHER_DOUBTS, TEACHER_IS_SURE = 0.45, 0.75
# Labels are kept as rows: 7 points, then whether the face is ignored.
ROW = 15


@dataclass(frozen=True)
class Material:
    scenes: list[Scene]
    portraits: list[Scene]
    backgrounds: list[Scene]


def load_material(recipe: DetectorRecipe, run: RunFolder) -> Material:
    teacher = Detector(recipe.teacher, min_score=TEACHER_DOUBTS)
    annotations = read_scenes(recipe.scenes)

    def label_scene(path: Path, pixels: np.ndarray) -> np.ndarray:
        boxes, ignored = annotations[path]
        rows = np.column_stack([boxes, np.full((len(boxes), 10), np.nan), ignored])
        # Enlarged, small faces get better landmarks.
        found = _rows(teacher(cv2.resize(pixels, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)))
        if len(found) and len(boxes):
            found[:, :14] = found[:, :14] / 2 - 0.25
            overlap = overlaps(boxes, found[:, :4])
            matched = overlap.max(axis=1) > 0.5
            rows[matched, 4:14] = found[overlap.argmax(axis=1)[matched], 4:14]
        return rows

    def labelled(name: str, paths: list[Path], label: Callable[[Path, np.ndarray], np.ndarray]) -> list[Scene]:
        pictures = [read_photo(path).pixels for path in tqdm(paths, f"Reading {name}")]

        def label_all() -> np.ndarray:
            each = (label(*pair) for pair in zip(tqdm(paths, f"Labelling {name}"), pictures, strict=True))
            return np.vstack([np.insert(rows, 0, index, axis=1) for index, rows in enumerate(each)])

        table = run.cached(name, [*teacher.files, recipe.scenes, *paths], label_all)
        split = np.split(table[:, 1:], np.searchsorted(table[:, 0], np.arange(1, len(paths))))
        return [
            Scene(pixels, rows[:, :14].reshape(-1, 7, 2), rows[:, 14] > 0)
            for pixels, rows in zip(pictures, split, strict=True)
        ]

    return Material(
        labelled("scenes", list(annotations), label_scene),
        labelled("portraits", photos_in(recipe.portraits), lambda _, pixels: _rows(teacher(pixels))),
        labelled("backgrounds", photos_in([recipe.backgrounds]), lambda *_: _rows([])),
    )


def _rows(faces: list[Face]) -> np.ndarray:
    rows = [[*face.box, *face.landmarks.ravel(), face.score < TEACHER_IS_SURE] for face in faces]
    return np.array(rows, float).reshape(-1, ROW)
