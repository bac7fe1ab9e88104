"""The training photos, and where each one's face is."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.face import central_face
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.runtime.parallel import parallel_map
from auramask_rt.runtime.progress import tracked
from auramask_rt.train.storage.checkpoint import RunFolder

# A photo this small is taken for a tight crop, in which a detector needs some room around the face.
TIGHT_SIDE = 170


@dataclass(frozen=True)
class Portraits:
    """Photos, each with the five landmarks of one face."""

    paths: list[Path]
    landmarks: np.ndarray

    def map(self, function: Callable[[np.ndarray, np.ndarray], np.ndarray], task: str) -> Iterator[np.ndarray]:
        """Yield `function` of each photo's pixels and landmarks."""
        indices = range(len(self.paths))
        results = parallel_map(lambda at: function(read_photo(self.paths[at]).pixels, self.landmarks[at]), indices)
        return tracked(results, task, len(indices))


def find_portraits(paths: list[Path], detector: Detector, run: RunFolder) -> Portraits:
    """Take one face from each photo: the central one, or else the one with the highest score."""

    def landmarks_in(path: Path) -> np.ndarray:
        try:
            pixels = read_photo(path).pixels
        except AurartError as error:
            logging.getLogger(__name__).warning("Left out %r", str(error))
            return np.full((5, 2), np.nan)
        margin = max(pixels.shape) // 6 if max(pixels.shape) <= TIGHT_SIDE else 0
        pixels = cv2.copyMakeBorder(pixels, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
        faces = detector(pixels)
        return (central_face(faces, pixels.shape) or faces[0]).landmarks - margin if faces else np.full((5, 2), np.nan)

    def find_all() -> np.ndarray:
        return np.array(list(tracked(parallel_map(landmarks_in, paths), "Finding faces", len(paths))))

    landmarks = run.cached("landmarks", [*detector.files, *paths], find_all)
    usable = np.flatnonzero(np.isfinite(landmarks[:, 0, 0]))
    if len(usable) < 2:
        raise AurartError(f"{paths[0].parent}: training needs faces in at least two photos")
    return Portraits([paths[index] for index in usable], landmarks[usable])
