"""The real faces that an export is calibrated and compared on."""

from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from auramask_rt.runtime.defenses import defense_for
from auramask_rt.runtime.defenses.frame import portrait_template
from auramask_rt.runtime.defenses.keys import draw_key, network_input
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.alignment import AlignedCrop, crop_face, transform
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.looks import DEFAULT_LOOK, LOOKS, load_look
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
    pixels: np.ndarray
    landmarks: np.ndarray

    def cut(self, metadata: Metadata, look: str | None = None) -> tuple[np.ndarray, AlignedCrop]:
        """The picture under `look`, or the defense's own, and what the network is shown."""
        looked = load_look(look or metadata.look or DEFAULT_LOOK)(self.pixels)
        return looked, defense_for(metadata).cut(self.pixels, looked, self.landmarks)


def load_portraits(folder: Path | None) -> list[Portrait]:
    """The surest face in each of a fixed random choice of the photos under `folder`."""
    paths, detector = photos_in([folder or BUNDLED_FACES]), Detector()
    template = portrait_template((SIDE, SIDE), EYE_DISTANCE)

    def portrait_in(path: Path) -> Portrait | None:
        pixels = read_photo(path).pixels
        if not (faces := detector(pixels)):
            return None
        cut = crop_face(pixels, faces[0].landmarks, template, (SIDE, SIDE))
        return Portrait(cut.pixels, transform(faces[0].landmarks, cut.matrix))

    shuffled = (paths[index] for index in np.random.default_rng(0).permutation(len(paths)))
    portraits = list(islice(filter(None, map(portrait_in, shuffled)), MOST_FACES))
    if len(portraits) < 2:
        raise AurartError(f"{folder}: faces were found in fewer than two of its photos")
    return portraits


def network_inputs(portraits: list[Portrait], metadata: Metadata, *, every_look: bool = False) -> np.ndarray:
    looks, keys = cycle(LOOKS if every_look else [None]), np.random.default_rng(0)
    crops = [portrait.cut(metadata, next(looks))[1].pixels for portrait in portraits]
    return network_input(metadata, crops, [draw_key(keys) for _ in crops])
