"""Batches for a face defense: aligned crops, which are varied on the device."""

import numpy as np
from keras import ops

from auramask_rt.runtime.defenses.keys import KEY_BYTES
from auramask_rt.runtime.faces.alignment import CROP_SIZE, CROP_TEMPLATE
from auramask_rt.runtime.looks import LOOKS, load_look
from auramask_rt.train.data.crops import FaceCrops
from auramask_rt.train.data.variation import draw_variation, varied
from auramask_rt.train.loop import Batch
from auramask_rt.train.recipe import ANY_LOOK, AnyFaceRecipe
from auramask_rt.train.targets.onnx_operators import Tensor
from auramask_rt.train.targets.target import CALIBRATION_FACES, Target
from auramask_rt.train.targets.views import draw_views

RESHAPED_SHARE = 0.2


class FaceBatches:
    """For a keyed network each face comes twice in a row, so that only its key can tell the two apart."""

    def __init__(self, crops: FaceCrops, targets: list[Target], recipe: AnyFaceRecipe) -> None:
        self.paths, self._crops, self._targets, self._recipe = crops.paths, crops, targets, recipe
        for target in targets:
            target.calibrate(crops.embed(target.recogniser, crops.sample(CALIBRATION_FACES)))

    def draw(self, pool: np.ndarray, random: np.random.Generator) -> Batch:
        """Draw a batch from the crops whose indices are in `pool`."""
        recipe, repeats = self._recipe, 2 if self._recipe.unlinking else 1
        count = recipe.batch_size // repeats
        rough = random.random(count) < recipe.rough_share
        faces = self._faces(self._crops.draw(pool, count, random), rough & (random.random(count) < 0.7), random)
        batch = {name: each.repeat(repeats, axis=0) for name, each in faces.items()}
        batch["keys"] = random.random((recipe.batch_size, KEY_BYTES), np.float32)
        blurs = np.where(rough, random.uniform(0.6, 1.2, count), random.uniform(0, 0.5, count)).repeat(repeats)
        for number, (target, share) in enumerate(zip(self._targets, recipe.shares(), strict=True)):
            batch[f"views_{number}"] = draw_views(
                CROP_TEMPLATE, target.recogniser.template, blurs[share.pictures], random
            )
        return batch

    def samples(self, indices: np.ndarray, random: np.random.Generator) -> Batch:
        """Return a batch of just these crops, with no views."""
        keys = random.random((len(indices), KEY_BYTES), np.float32)
        return self._faces(self._crops.pixels[indices], np.zeros(len(indices), bool), random) | {"keys": keys}

    def prepare(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Add the network's `images`, and the `references` that its result should stay near."""
        repeats = 2 if self._recipe.unlinking and "views_0" in batch else 1
        once = {name: each[::repeats] for name, each in batch.items()}
        images = references = ops.repeat(varied(once["crops"], once), repeats, axis=0)
        if self._recipe.unlinking:
            plane = ops.pad(
                batch["keys"][:, None, :, None], [(0, 0), (0, CROP_SIZE - 1), (0, CROP_SIZE - KEY_BYTES), (0, 0)]
            )
            images = ops.concatenate([references, plane], axis=-1)
        return batch | {"images": images, "references": references}

    def _faces(self, crops: np.ndarray, small: np.ndarray, random: np.random.Generator) -> Batch:
        names = (
            random.choice(LOOKS) if name == ANY_LOOK else name for name in random.choice(self._recipe.looks, len(crops))
        )
        looks = np.stack([load_look(str(name)).colour_matrix for name in names])
        return draw_variation(len(crops), random, morph_share=RESHAPED_SHARE, small=small) | {
            "crops": crops,
            "looks": looks,
        }
