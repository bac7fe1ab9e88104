"""The real faces that an export is calibrated and compared on."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from auramask_rt.runtime.defenses import defense_for
from auramask_rt.runtime.defenses.frame import portrait_template
from auramask_rt.runtime.defenses.keys import draw_key
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.alignment import CROP_SIZE, CROP_TEMPLATE, crop_face, fit_similarity, resample, transform
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.media.folders import photos_in
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.runtime.models.locations import BUNDLED
from auramask_rt.runtime.models.metadata import Metadata

BUNDLED_FACES = BUNDLED / "faces"
MOST_FACES = 96
# Room for any defense's crop, at more detail than it takes.
SIDE, EYE_DISTANCE = 384, 64


@dataclass(frozen=True, eq=False)
class Portrait:
    """One upright face with room around it."""

    pixels: np.ndarray
    landmarks: np.ndarray


def load_portraits(folder: Path | None, most: int = MOST_FACES) -> list[Portrait]:
    """Take the clearest face from each of up to `most` photos under `folder`, in a fixed random choice."""
    paths, detector = photos_in([folder or BUNDLED_FACES]), Detector()
    template = portrait_template((SIDE, SIDE), EYE_DISTANCE)

    def portrait_in(path: Path) -> Portrait | None:
        pixels = read_photo(path).pixels
        if not (faces := detector(pixels)):
            return None
        crop = crop_face(pixels, faces[0].landmarks, template, (SIDE, SIDE))
        return Portrait(crop.pixels, transform(faces[0].landmarks, crop.matrix))

    shuffled = (paths[index] for index in np.random.default_rng(0).permutation(len(paths)))
    portraits = list(islice(filter(None, map(portrait_in, shuffled)), most))
    if len(portraits) < 2:
        raise AurartError(f"{folder}: faces were found in fewer than two of its photos")
    return portraits


def network_inputs(portraits: list[Portrait], metadata: Metadata) -> np.ndarray:
    """Return what the defense's network is shown of each portrait, with a fixed key for each."""
    defense, keys = defense_for(metadata), np.random.default_rng(0)
    crops = (defense.crop(each.pixels, each.landmarks).pixels for each in portraits)
    return np.stack([defense.network_input(crop, draw_key(keys)) for crop in crops])


def sample_frame(size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, int]:
    """Make a frame of `size` (width, height) with one leaning face in a square at its top left.

    Returns the frame, the face's landmarks, and the side of that square.
    """
    portrait, side = load_portraits(None)[0], min(*size, 2 * CROP_SIZE)
    leaning = cv2.getRotationMatrix2D((side / 2, side / 2), 10, 1)
    landmarks = transform(CROP_TEMPLATE * side / CROP_SIZE, leaning)
    return resample(portrait.pixels, fit_similarity(portrait.landmarks, landmarks), size), landmarks, side
