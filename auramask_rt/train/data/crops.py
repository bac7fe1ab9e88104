"""Aligned crops of the training faces, cut once and kept in the run's folder."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from auramask_rt.runtime.faces.alignment import CROP_SIZE, CROP_TEMPLATE, crop_face
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.recogniser import Recogniser
from auramask_rt.runtime.files import atomic_path
from auramask_rt.runtime.parallel import parallel_map
from auramask_rt.runtime.progress import tracked
from auramask_rt.train.data.datasets import training_photos
from auramask_rt.train.data.portraits import find_portraits
from auramask_rt.train.storage.checkpoint import RunFolder


@dataclass(frozen=True, eq=False)
class FaceCrops:
    """One aligned uint8 crop for each photo in which a face was found."""

    pixels: np.ndarray
    paths: list[Path]
    weights: np.ndarray
    """How often each is drawn, relative to the others."""

    def draw(self, pool: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
        """Draw `count` of the crops whose indices are in `pool`."""
        return self.pixels[random.choice(pool, count, p=self.weights[pool] / self.weights[pool].sum())]

    def embed(self, recogniser: Recogniser, indices: np.ndarray) -> np.ndarray:
        """Embed the faces at `indices`."""
        embeddings = parallel_map(lambda at: recogniser.embed(recogniser.crop(self.pixels[at], CROP_TEMPLATE)), indices)
        return np.array(list(tracked(embeddings, f"Embedding with {recogniser.name}", len(indices))))

    def sample(self, count: int) -> np.ndarray:
        """Return the indices of up to `count` of the faces, which are the same ones at every call."""
        return np.random.default_rng(0).permutation(len(self.pixels))[:count]


def load_crops(data: list[Path], detector: Detector, run: RunFolder) -> FaceCrops:
    """Find and crop the faces of each folder or data set in `data`.

    Each folder's share of the draws goes with the square root of its size, so that a large one can't drown the rest.
    """
    folder_of = {path: folder for folder in data for path in training_photos([folder])}
    portraits = find_portraits(list(folder_of), detector, run)
    if not (cache := run.cache_path("crops", [*detector.files, *portraits.paths])).exists():
        with atomic_path(cache) as partial:
            shape = (len(portraits.paths), CROP_SIZE, CROP_SIZE, 3)
            pixels = np.lib.format.open_memmap(partial, "w+", np.uint8, shape)
            for index, crop in enumerate(portraits.map(_crop, "Cropping faces")):
                pixels[index] = crop
            del pixels  # Windows can't rename a file that is mapped
    sizes = Counter(folder_of[path] for path in portraits.paths)
    weights = np.array([sizes[folder_of[path]] for path in portraits.paths]) ** -0.5
    return FaceCrops(np.load(cache, mmap_mode="r"), portraits.paths, weights)


def _crop(photo: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    return crop_face(photo, landmarks, CROP_TEMPLATE, (CROP_SIZE, CROP_SIZE)).pixels
