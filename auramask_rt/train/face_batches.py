"""Batches for a face defense."""

import numpy as np

from auramask_rt.runtime.align import CROP_SIZE, CROP_TEMPLATE, crop_face, transform
from auramask_rt.runtime.looks import LOOKS, load_look
from auramask_rt.runtime.photo import read_photo
from auramask_rt.train.loop import Batch
from auramask_rt.train.portraits import Portraits
from auramask_rt.train.recipe import ANY_LOOK, DefenseRecipe
from auramask_rt.train.target import Target


def draw_crop(
    portraits: Portraits, index: int, looks: list[str], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A face under one of `looks`, in [0, 1] and a little out of line, and its landmarks in the crop."""
    landmarks = portraits.landmarks[index]
    pixel = landmarks.std(axis=0).sum() / CROP_TEMPLATE.std(axis=0).sum()
    jitter = random.normal(0, 1.2 * pixel, (5, 2)) + random.normal(0, 0.8 * pixel, 2)
    crop, matrix = crop_face(read_photo(portraits.paths[index]).pixels, landmarks + jitter)
    landmarks = transform(landmarks, matrix)
    if random.random() < 0.5:
        crop, landmarks = crop[:, ::-1], landmarks * [-1, 1] + [CROP_SIZE - 1, 0]
    exposure = np.arange(256) / 255
    exposure = exposure ** random.lognormal(0, 0.12) * random.uniform(0.85, 1.05)
    crop = np.clip(exposure * 255, 0, 255).round().astype(np.uint8)[crop]
    look = random.choice(looks)
    return load_look(random.choice(LOOKS) if look == ANY_LOOK else look)(crop) / np.float32(255), landmarks


def shares(batch_size: int, targets: int) -> list[slice]:
    """Each face of a batch meets one target, so an ensemble's step costs no more than a single target's."""
    return [slice(batch_size * index // targets, batch_size * (index + 1) // targets) for index in range(targets)]


def draw_batch(
    portraits: Portraits, targets: list[Target], recipe: DefenseRecipe, random: np.random.Generator
) -> Batch:
    indices = random.integers(len(portraits.paths), size=recipe.batch_size)
    crops, landmarks = zip(*(draw_crop(portraits, index, recipe.looks, random) for index in indices), strict=True)
    batch = {"images": np.stack(crops)}
    for number, (target, share) in enumerate(zip(targets, shares(recipe.batch_size, len(targets)), strict=True)):
        rows, columns = zip(*(target.draw_view(points, random) for points in landmarks[share]), strict=True)
        batch[f"rows_{number}"], batch[f"columns_{number}"] = np.stack(rows), np.stack(columns)
        batch[f"identities_{number}"] = target.identities[indices[share]]
    return batch
