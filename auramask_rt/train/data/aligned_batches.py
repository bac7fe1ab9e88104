"""Batches of aligned faces."""

import cv2
import numpy as np

from auramask_rt.runtime.defenses.frame import portrait_template
from auramask_rt.runtime.defenses.keys import draw_key, with_key
from auramask_rt.runtime.faces.alignment import CROP_SIZE, CROP_TEMPLATE, crop_face, transform
from auramask_rt.runtime.looks import LOOKS, load_look
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.train.data.portraits import Portraits
from auramask_rt.train.loop import Batch
from auramask_rt.train.recipe import ANY_LOOK, DefenseRecipe, FaceRecipe, FrameRecipe
from auramask_rt.train.storage.checkpoint import RunFolder
from auramask_rt.train.targets.target import Target


class Batches:
    def __init__(self, portraits: Portraits, targets: list[Target], recipe: DefenseRecipe, run: RunFolder) -> None:
        self.paths = portraits.paths
        self._identities = [target.identities(portraits, run) for target in targets]
        self._portraits, self._targets, self._recipe = portraits, targets, recipe
        self._side, self._template = CROP_SIZE, CROP_TEMPLATE
        self._keyed = isinstance(recipe, FaceRecipe) and recipe.unlinking > 0
        self._rough_share = recipe.rough_share if isinstance(recipe, FaceRecipe) else 0
        if isinstance(recipe, FrameRecipe):
            self._side = recipe.window
            self._template = portrait_template((recipe.window, recipe.window), recipe.eye_distance)

    def draw(self, pool: np.ndarray, random: np.random.Generator) -> Batch:
        """For a keyed network each picture comes twice in a row, so that only its key can tell the two apart."""
        size, repeats = self._recipe.batch_size, 2 if self._keyed else 1
        indices = random.choice(pool, size // repeats)
        rough = random.random(len(indices)) < self._rough_share
        blurs = (rough * random.uniform(0.5, 1.3, len(indices))).repeat(repeats)
        batch, landmarks = self._pictures(indices, random, rough & (random.random(len(indices)) < 0.5), repeats)
        indices = indices.repeat(repeats)
        for number, (target, share) in enumerate(zip(self._targets, self._recipe.shares(), strict=True)):
            faces = zip(landmarks[share], blurs[share], strict=True)
            views = (target.draw_view(points, self._side, blur, random) for points, blur in faces)
            batch[f"rows_{number}"], batch[f"columns_{number}"] = map(np.stack, zip(*views, strict=True))
            batch[f"identities_{number}"] = self._identities[number][indices[share]]
        return batch

    def samples(self, indices: np.ndarray, random: np.random.Generator) -> Batch:
        return self._pictures(indices, random)[0]

    def _pictures(
        self, indices: np.ndarray, random: np.random.Generator, small: np.ndarray | bool = False, repeats: int = 1
    ) -> tuple[Batch, np.ndarray]:
        """The network's `images` and the `looks` that its result should stay near, in [0, 1], and the landmarks."""
        drawn = (self._draw_crop(index, is_small, random) for index, is_small in np.broadcast(indices, small))
        crops, looks, landmarks = (np.repeat(each, repeats, axis=0) for each in zip(*drawn, strict=True))
        images = crops if self._recipe.kind == "frame" else looks
        if self._keyed:
            images = np.stack([with_key(image, draw_key(random)) for image in images])
        return {"images": images / np.float32(255), "looks": looks / np.float32(255)}, landmarks

    def _draw_crop(
        self, index: int, small: bool, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A face that is a little out of line, the same under a look, and its landmarks in the crop."""
        photo, landmarks = read_photo(self._portraits.paths[index]).pixels, self._portraits.landmarks[index]
        pixel = landmarks.std(axis=0).sum() / CROP_TEMPLATE.std(axis=0).sum()
        jitter = random.normal(0, 1.2 * pixel, (5, 2)) + random.normal(0, 0.8 * pixel, 2)
        cut = crop_face(photo, landmarks + jitter, self._template, (self._side, self._side))
        crop, landmarks = cut.pixels, transform(landmarks, cut.matrix)
        if small:
            side = int(self._side / random.uniform(1.5, 2.6))
            crop = cv2.resize(cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA), crop.shape[:2])
        if random.random() < 0.5:
            crop, landmarks = crop[:, ::-1], landmarks * [-1, 1] + [self._side - 1, 0]
        exposure = (np.arange(256) / 255) ** random.lognormal(0, 0.12) * random.uniform(0.85, 1.05)
        crop = np.clip(exposure * 255, 0, 255).round().astype(np.uint8)[crop]
        look = random.choice(self._recipe.looks)
        return crop, load_look(random.choice(LOOKS) if look == ANY_LOOK else look)(crop), landmarks
