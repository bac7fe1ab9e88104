"""The training photos, and where each one's face is."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.face import central_face
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.runtime.parallel import parallel_map
from auramask_rt.train.storage.checkpoint import RunFolder


@dataclass(frozen=True)
class Portraits:
    paths: list[Path]
    landmarks: np.ndarray

    def map(self, function: Callable[[np.ndarray, np.ndarray], np.ndarray], activity: str) -> np.ndarray:
        """`function` of each photo's pixels and landmarks."""
        indices = range(len(self.paths))
        results = parallel_map(lambda at: function(read_photo(self.paths[at]).pixels, self.landmarks[at]), indices)
        return np.array(list(tqdm(results, activity, len(indices))))


def find_portraits(paths: list[Path], detector: Detector, run: RunFolder) -> Portraits:
    """One face from each photo: the central one, or else the surest."""

    def landmarks_in(path: Path) -> np.ndarray:
        try:
            pixels = read_photo(path).pixels
        except AurartError as error:
            tqdm.write(f"Left out {error}")
            return np.full((5, 2), np.nan)
        faces = detector(pixels)
        return (central_face(faces, pixels.shape) or faces[0]).landmarks if faces else np.full((5, 2), np.nan)

    def find_all() -> np.ndarray:
        return np.array(list(tqdm(parallel_map(landmarks_in, paths), "Finding faces", len(paths))))

    landmarks = run.cached("landmarks", [*detector.files, *paths], find_all)
    usable = np.flatnonzero(np.isfinite(landmarks[:, 0, 0]))
    if len(usable) < 2:
        raise AurartError(f"{paths[0].parent}: training needs faces in at least two photos")
    return Portraits([paths[index] for index in usable], landmarks[usable])
