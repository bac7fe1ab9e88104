"""Batches for a frame defense, cut around each face."""

import numpy as np

from auramask_rt.runtime.defenses.frame import portrait_template
from auramask_rt.runtime.faces.alignment import CROP_TEMPLATE, crop_face, transform
from auramask_rt.runtime.looks import load_look
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.train.data.portraits import Portraits
from auramask_rt.train.loop import Batch, unprepared
from auramask_rt.train.recipe import FrameRecipe
from auramask_rt.train.targets.target import CALIBRATION_FACES, Target
from auramask_rt.train.targets.views import draw_views


class FrameBatches:
    """Windows around faces, beside their look. Each target sees the face aligned to its own template."""

    prepare = staticmethod(unprepared)

    def __init__(self, portraits: Portraits, targets: list[Target], recipe: FrameRecipe) -> None:
        self.paths, self._portraits, self._targets, self._recipe = portraits.paths, portraits, targets, recipe
        self._template = portrait_template((recipe.window, recipe.window), recipe.eye_distance)
        chosen = np.random.default_rng(0).permutation(len(self.paths))[:CALIBRATION_FACES]
        sample = Portraits([self.paths[index] for index in chosen], portraits.landmarks[chosen])
        for target in targets:
            crops = sample.map(target.recogniser.crop, f"Embedding with {target.recogniser.name}")
            target.calibrate(np.array([target.recogniser.embed(crop) for crop in crops]))

    def draw(self, pool: np.ndarray, random: np.random.Generator) -> Batch:
        """Draw a batch from the photos whose indices are in `pool`."""
        batch = self.samples(random.choice(pool, self._recipe.batch_size), random)
        for number, (target, share) in enumerate(zip(self._targets, self._recipe.shares(), strict=True)):
            landmarks = batch["landmarks"][share.pictures]
            batch[f"views_{number}"] = draw_views(
                landmarks, target.recogniser.template, np.zeros(len(landmarks)), random
            )
        return batch

    def samples(self, indices: np.ndarray, random: np.random.Generator) -> Batch:
        """Return the network's `images`, the `references` that its result should stay near, and the `landmarks`."""
        windows, landmarks = zip(*(self._draw_window(index, random) for index in indices), strict=True)
        filtered = list(map(load_look(self._recipe.looks[0]), windows))
        pictures = {"images": np.stack(windows) / np.float32(255), "references": np.stack(filtered) / np.float32(255)}
        return pictures | {"landmarks": np.array(landmarks, np.float32)}

    def _draw_window(self, index: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A face that is a little out of line, and its landmarks in the window."""
        photo, landmarks, side = (
            read_photo(self.paths[index]).pixels,
            self._portraits.landmarks[index],
            self._recipe.window,
        )
        pixel = landmarks.std(axis=0).sum() / CROP_TEMPLATE.std(axis=0).sum()
        jitter = random.normal(0, 1.2 * pixel, (5, 2)) + random.normal(0, 0.8 * pixel, 2)
        crop = crop_face(photo, landmarks + jitter, self._template, (side, side))
        window, landmarks = crop.pixels, transform(landmarks, crop.matrix)
        if random.random() < 0.5:
            window, landmarks = window[:, ::-1], landmarks * [-1, 1] + [side - 1, 0]
        exposure = (np.arange(256) / 255) ** random.lognormal(0, 0.12) * random.uniform(0.85, 1.05)
        return np.clip(exposure * 255, 0, 255).round().astype(np.uint8)[window], landmarks
