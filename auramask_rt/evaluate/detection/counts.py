"""How many of the faces in boxed scenes a detector finds, and at what cost in false finds."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from auramask_rt.evaluate.detection.scenes import read_scenes
from auramask_rt.runtime.faces.detector import MIN_SCORE, Detector
from auramask_rt.runtime.faces.face import Face, overlaps
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.runtime.parallel import parallel_map

SMALLEST_COUNTED = 32
FOUND_OVERLAP, FALSE_OVERLAP = 0.5, 0.2
FALSE_FINDS = (5, 10, 25, 50, 100)


@dataclass(frozen=True)
class DetectionReport:
    faces: int
    found: int
    false_finds: int
    """This and `found` are at the score that `apply` uses."""
    found_by_false_finds: dict[int, int]


def score_scene(faces: list[Face], boxes: np.ndarray, ignored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best score on each face that counts (0 if none), and the scores of the finds that are on no face at all."""
    scores = np.array([face.score for face in faces])
    overlap = overlaps(np.array([face.box for face in faces]).reshape(-1, 4), boxes)
    counted = ~ignored & ((boxes[:, 2:] - boxes[:, :2]).max(axis=1) >= SMALLEST_COUNTED)
    best = (scores[:, None] * (overlap >= FOUND_OVERLAP)).max(axis=0, initial=0)
    return best[counted], scores[overlap.max(axis=1, initial=0) < FALSE_OVERLAP]


def evaluate_detector(source: str | Path | None, annotations: Path) -> DetectionReport:
    detector, scenes = Detector(source, min_score=0.2), read_scenes(annotations)
    results = parallel_map(lambda path: score_scene(detector(read_photo(path).pixels), *scenes[path]), scenes)
    columns = zip(*tqdm(results, total=len(scenes), leave=False, disable=None), strict=True)
    true, false = (np.concatenate(column) for column in columns)
    ranked = np.pad(np.sort(false)[::-1], (0, max(FALSE_FINDS) + 1))
    return DetectionReport(
        len(true),
        int((true >= MIN_SCORE).sum()),
        int((false >= MIN_SCORE).sum()),
        {allowed: int((true > ranked[allowed]).sum()) for allowed in FALSE_FINDS},
    )
