"""Batches as the paper makes them. No face is sought, so a large data set needs no pass beforehand."""

from pathlib import Path

import numpy as np

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.looks import load_look
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.train.data.augmentation import augmented, centre_crop
from auramask_rt.train.loop import Batch, unprepared
from auramask_rt.train.recipe import FrameRecipe
from auramask_rt.train.targets.target import CALIBRATION_FACES, Target


class PaperBatches:
    """The middle of each photo, augmented, beside its look. The targets see the whole picture."""

    prepare = staticmethod(unprepared)

    def __init__(self, paths: list[Path], targets: list[Target], recipe: FrameRecipe) -> None:
        self.paths, self._recipe = paths, recipe
        for target in (each for each in targets if each.recogniser.threshold is None):
            sample = np.random.default_rng(0).permutation(len(paths))[:CALIBRATION_FACES]
            crops = (centre_crop(self._photo(index, sample), recipe.window) for index in sample)
            target.calibrate(np.array([target.recogniser.embed_whole(crop) for crop in crops]))

    def draw(self, pool: np.ndarray, random: np.random.Generator) -> Batch:
        """Draw a batch from the photos whose indices are in `pool`."""
        return self.samples(random.choice(pool, self._recipe.batch_size), random)

    def samples(self, indices: np.ndarray, random: np.random.Generator) -> Batch:
        """Return the network's `images`, and the `references` that its result should stay near."""
        images = [augmented(centre_crop(self._photo(each, indices), self._recipe.window), random) for each in indices]
        looks = list(map(load_look(self._recipe.looks[0]), images))
        return {"images": np.stack(images) / np.float32(255), "references": np.stack(looks) / np.float32(255)}

    def _photo(self, index: int, stand_ins: np.ndarray) -> np.ndarray:
        """A damaged file among thousands must not end a run of days."""
        for each in (index, *stand_ins):
            try:
                return read_photo(self.paths[each]).pixels
            except AurartError as error:
                failure = error
        raise failure
