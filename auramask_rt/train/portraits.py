"""The training photos, and where each one's face is."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from auramask_rt.runtime.detector import Detector
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces import central_face
from auramask_rt.runtime.photo import photos_in, read_photo
from auramask_rt.train.checkpoint import RunFolder


@dataclass(frozen=True)
class Portraits:
    paths: list[Path]
    landmarks: np.ndarray

    def each(self, activity: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for path, landmarks in zip(tqdm(self.paths, activity), self.landmarks, strict=True):
            yield read_photo(path).pixels, landmarks


def find_portraits(folders: list[Path], detector: Detector, run: RunFolder) -> Portraits:
    """One face from each photo under `folders`: the central one, or else the surest."""
    paths = photos_in(folders)

    def landmarks_in(path: Path) -> np.ndarray:
        try:
            pixels = read_photo(path).pixels
        except AurartError as error:
            tqdm.write(f"Left out {error}")
            return np.full((5, 2), np.nan)
        faces = detector(pixels)
        return (central_face(faces, pixels.shape) or faces[0]).landmarks if faces else np.full((5, 2), np.nan)

    landmarks = run.cached(
        "landmarks", [detector.path, *paths], lambda: np.array([landmarks_in(p) for p in tqdm(paths, "Finding faces")])
    )
    usable = np.flatnonzero(np.isfinite(landmarks[:, 0, 0]))
    if len(usable) < 2:
        raise AurartError(f"{', '.join(map(str, folders))}: training needs faces in at least two photos")
    return Portraits([paths[index] for index in usable], landmarks[usable])
