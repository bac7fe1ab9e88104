"""Counts the faces that a detector finds in annotated scenes, and its false positives."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from auramask_rt.evaluate.detection.scenes import read_scenes
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.face import Face, overlaps
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.runtime.parallel import parallel_map
from auramask_rt.runtime.progress import tracked

SMALLEST_COUNTED = 32
# A detection finds a face that it overlaps this much. It is a false positive if it overlaps none even this much.
FOUND_OVERLAP, FALSE_OVERLAP = 0.5, 0.2
ALLOWED_FALSE_POSITIVES = (5, 10, 25, 50, 100)
LOWEST_SCORE = 0.2


@dataclass(frozen=True)
class Count:
    """Says what the detections from one score up amount to."""

    score: float
    found: int
    false_positives: int


@dataclass(frozen=True)
class DetectionReport:
    """Holds the figures of `aurart detector evaluate`."""

    faces: int
    """How many annotated faces have `SMALLEST_COUNTED` pixels or more."""
    changed: Count
    """The detections that `apply` changes: the confident and the tentative ones."""
    confident: Count
    """The detections that `apply` counts as faces."""
    by_turn: dict[int, Count]
    """`changed`, with the scenes turned anticlockwise by so many degrees."""
    by_false_positives: dict[int, Count]
    """At the lowest threshold that gives no more than so many false positives."""


@dataclass(frozen=True)
class _Scores:
    on_faces: np.ndarray
    false: np.ndarray

    def count(self, score: float) -> Count:
        return Count(score, int((self.on_faces >= score).sum()), int((self.false >= score).sum()))


def score_scene(faces: list[Face], boxes: np.ndarray, ignored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the best score on each face that counts (0 if it is missed), and the scores of the false positives."""
    scores = np.array([face.score for face in faces])
    overlap = overlaps(np.array([face.box for face in faces]).reshape(-1, 4), boxes)
    counted = ~ignored & ((boxes[:, 2:] - boxes[:, :2]).max(axis=1) >= SMALLEST_COUNTED)
    best = (scores[:, None] * (overlap >= FOUND_OVERLAP)).max(axis=0, initial=0)
    return best[counted], scores[overlap.max(axis=1, initial=0) < FALSE_OVERLAP]


def evaluate_detector(source: str | Path | None, annotations: Path, every: int = 1) -> DetectionReport:
    """Measure a detector on the scenes of `annotations`, upright and at each quarter turn.

    Args:
        source: as for `Detector`.
        every: take only every nth scene, starting with the first, as a recipe's `hold_out_every` does.
    """
    settings, detector = Detector(source).settings, Detector(source, min_score=LOWEST_SCORE)
    if not (scenes := list(read_scenes(annotations).items())[::every]):
        raise AurartError(f"{annotations}: names no photo")

    def at_each_turn(scene: tuple[Path, tuple[np.ndarray, np.ndarray]]) -> list[tuple[np.ndarray, np.ndarray]]:
        path, (boxes, ignored) = scene
        image, results = read_photo(path).pixels, []
        for _ in range(4):
            results.append(score_scene(detector(image), boxes, ignored))
            left, top, right, bottom = boxes.T
            boxes = np.column_stack([top, image.shape[1] - right, bottom, image.shape[1] - left])
            image = np.ascontiguousarray(np.rot90(image))
        return results

    results = tracked(parallel_map(at_each_turn, scenes), "Detecting faces", len(scenes))
    turns = [_Scores(*map(np.concatenate, zip(*turn, strict=True))) for turn in zip(*results, strict=True)]
    upright = turns[0]
    ranked = np.pad(np.sort(upright.false)[::-1], (0, max(ALLOWED_FALSE_POSITIVES) + 1))
    return DetectionReport(
        faces=len(upright.on_faces),
        changed=upright.count(settings.tentative_score),
        confident=upright.count(settings.confident_score),
        by_turn={90 * quarters: turn.count(settings.tentative_score) for quarters, turn in enumerate(turns)},
        by_false_positives={
            allowed: upright.count(max(float(np.nextafter(ranked[allowed], 2)), LOWEST_SCORE))
            for allowed in ALLOWED_FALSE_POSITIVES
        },
    )
