"""The thorough way to teach the student: the teachers label each face as it stands, varied and attacked."""

import keras
import numpy as np
from keras import ops

from auramask_rt.runtime.defenses.fields import VARIABLES, expand, guides
from auramask_rt.runtime.faces.alignment import CROP_TEMPLATE, INNER_SIZE, INNER_TEMPLATE, fit_similarity
from auramask_rt.train.data.crops import FaceCrops
from auramask_rt.train.data.variation import draw_variation, varied
from auramask_rt.train.loop import Batch
from auramask_rt.train.networks.imaging import composite, fields_to_change, grey, inner_face, recolour
from auramask_rt.train.networks.recogniser import EMBEDDING_SIZE
from auramask_rt.train.recogniser.labels import Labeller
from auramask_rt.train.recogniser.recipe import RecogniserRecipe
from auramask_rt.train.recogniser.stored_labels import SMALL_SHARE
from auramask_rt.train.targets.gradients import gradients
from auramask_rt.train.targets.onnx_operators import Tensor
from auramask_rt.train.targets.target import Target
from auramask_rt.train.targets.views import draw_views, read_views


class LiveLabels:
    """Draws batches, and has the teachers label them on the device."""

    figures = ("clean", "attacked")

    def __init__(
        self,
        student: keras.Model,
        teachers: list[Target],
        labeller: Labeller,
        crops: FaceCrops,
        recipe: RecogniserRecipe,
    ) -> None:
        self._student, self._teachers, self._labeller = student, teachers, labeller
        self._crops, self._recipe = crops, recipe

    def draw(self, random: np.random.Generator) -> Batch:
        """Draw the crops of one batch, and the random numbers that `prepare` needs."""
        count = self._recipe.batch_size
        small = random.random(count) < SMALL_SHARE
        batch = draw_variation(count, random, morph_share=self._recipe.morph_share, small=small)
        batch["crops"] = self._crops.draw(np.arange(len(self._crops.pixels)), count, random)
        batch["aims"] = random.normal(0, 1 / 16, (count, EMBEDDING_SIZE)) * random.uniform(0, 2.5, (count, 1))
        batch["strengths"] = random.uniform(0.4, 1.05, count)
        for name, most_blur in [("near_views", 0.3), ("far_views", 0.8)]:
            batch[name] = draw_views(CROP_TEMPLATE, INNER_TEMPLATE, random.uniform(0, most_blur, count), random)
        batch["far_colours"] = draw_variation(count, random, morph_share=0, small=small)["colours"]
        return {name: each.astype(np.float32) if each.dtype == float else each for name, each in batch.items()}

    def prepare(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Make the student's `images` and their `labels`. Each face comes twice, the second time mirrored."""
        faces, half = varied(batch["crops"], batch, ops.roll(batch["crops"], 1, axis=0)), self._recipe.batch_size // 2
        faces = ops.concatenate(
            [faces[:half], self._attacked(faces[half:], batch["aims"][half:], batch["strengths"][half:])]
        )
        size = (INNER_SIZE, INNER_SIZE)
        near, far = (read_views(faces, batch[name], size) for name in ("near_views", "far_views"))
        images = ops.concatenate([near, ops.flip(recolour(far, batch["far_colours"]), axis=2)])
        return {"images": ops.stop_gradient(images), "labels": ops.stop_gradient(ops.tile(self._label(faces), (2, 1)))}

    def __call__(self, embeddings: Tensor, batch: dict[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        cosines = ops.sum(ops.normalize(ops.cast(embeddings, "float32")) * batch["labels"], axis=-1)
        clean, attacked = ops.unstack(ops.mean(ops.reshape(cosines, (2, 2, -1)), axis=(0, 2)), 2)
        return 1 - ops.mean(cosines), {"clean": clean, "attacked": attacked}

    def _label(self, faces: Tensor) -> Tensor:
        parts = []
        for teacher in self._teachers:
            to_crop = fit_similarity(teacher.recogniser.template, CROP_TEMPLATE)
            # No jitter and no blur, and enough sharpening to undo the resampling.
            view = np.array([[to_crop[0, 0], *to_crop[:, 2], 0, 0.5]], np.float32)
            views = ops.convert_to_tensor(view.repeat(self._recipe.batch_size, axis=0))
            parts.append(teacher.embed(faces, views))
        return self._labeller(ops, parts)

    def _attacked(self, faces: Tensor, aims: Tensor, strengths: Tensor) -> Tensor:
        """Change faces as the runtime's steps would. The student so learns where only it is fooled."""
        if not self._recipe.attack_steps:
            return faces
        inner = inner_face(faces)
        guide_maps = guides(ops, grey(inner))
        padded = ops.pad(inner, [(0, 0), (1, 1), (1, 1), (0, 0)], "reflect")
        slopes = [
            (padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2]) / 2,
            (padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1]) / 2,
            inner,
        ]

        def embed(images: Tensor) -> Tensor:
            return ops.normalize(ops.cast(self._student(images, training=False), "float32"))

        directions = ops.stop_gradient(aims - embed(inner))

        def progress(values: list[Tensor]) -> Tensor:
            changes = zip(expand(ops, values, guide_maps), slopes, strict=True)
            return ops.sum(embed(inner + sum(field[..., None] * slope for field, slope in changes)) * directions)

        values = [ops.zeros((faces.shape[0], each.grid, each.grid)) for each in VARIABLES]
        for rate in np.linspace(0.65, 0.3, self._recipe.attack_steps).tolist():
            moves = (_soft_sign(each) for each in gradients(progress, values))
            values = [(1 - 0.4 * rate) * value + rate * move for value, move in zip(values, moves, strict=True)]
        values = [each * strengths[:, None, None] for each in values]
        return composite(faces, fields_to_change(expand(ops, values, guide_maps)))


def _soft_sign(gradient: Tensor) -> Tensor:
    size = ops.abs(gradient)
    return gradient / (size + 0.3 * ops.mean(size, axis=(1, 2), keepdims=True) + 1e-12)
