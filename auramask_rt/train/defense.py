"""Trains a defense of either kind."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import keras
import numpy as np
from keras import ops
from PIL import Image

from auramask_rt.evaluate.recogniser import Recogniser
from auramask_rt.runtime.defenses.frame import PAPER_SIDE
from auramask_rt.runtime.description import Description
from auramask_rt.runtime.detector import Detector
from auramask_rt.runtime.files import atomic_path
from auramask_rt.runtime.looks import load_look
from auramask_rt.train.batches import Batches, shares
from auramask_rt.train.checkpoint import RunFolder
from auramask_rt.train.face_network import build_face_network
from auramask_rt.train.frame_network import build_frame_network
from auramask_rt.train.imaging import composite, grey
from auramask_rt.train.keras_file import save_network
from auramask_rt.train.loop import Batch, fit
from auramask_rt.train.losses import feat, field_losses, pair_similarities, past_margin, picture_losses
from auramask_rt.train.onnx_import import Tensor
from auramask_rt.train.portraits import find_portraits
from auramask_rt.train.recipe import ANY_LOOK, DefenseRecipe, FaceRecipe, FrameRecipe
from auramask_rt.train.target import Target, differentiable
from auramask_rt.train.warm_start import copy_weights

SAMPLES = 8


def train_defense(recipe: FaceRecipe | FrameRecipe, output: Path) -> Description:
    """Train, or resume, and keep the latest network in the `.keras` file `output`."""
    run = RunFolder(output, recipe)
    keras.utils.set_random_seed(recipe.seed)
    network, description = _build(recipe)
    earlier_targets = copy_weights(recipe.start_from, network).targets if recipe.start_from else {}
    recognisers = [Recogniser(path) for path in recipe.targets]
    frozen = [differentiable(recogniser) for recogniser in recognisers]
    portraits = find_portraits(recipe.data, Detector(recipe.detector), run)
    targets = [Target(*pair, portraits, run) for pair in zip(recognisers, frozen, strict=True)]
    batches = Batches(portraits, targets, recipe)
    random = np.random.default_rng(recipe.seed)
    samples, _ = batches.pictures(random.permutation(len(portraits.paths))[:SAMPLES], random)
    description = replace(description, targets=earlier_targets | {each.sha256: each.name for each in recognisers})

    def publish() -> None:
        save_network(network, recipe, output, replace(description, steps=run.progress.step))
        _draw_samples(network, recipe, samples, run.samples)

    figures = ("similarity", "ssim", "linked") if description.keyed else ("similarity", "ssim")
    fit(network, partial(_objective, targets, recipe), figures, batches.draw, recipe, run, publish)
    return replace(description, steps=run.progress.step)


def _build(recipe: FaceRecipe | FrameRecipe) -> tuple[keras.Model, Description]:
    look = next((look for look in recipe.looks if look != ANY_LOOK), None)
    if isinstance(recipe, FrameRecipe):
        side = max(recipe.window, PAPER_SIDE)
        description = Description("frame", look, (side, side), recipe.eye_distance)
        return build_frame_network(recipe.arch, recipe.epsilon), description
    description = Description("face", look, bounds=recipe.bounds.model_dump(), keyed=recipe.unlinking > 0)
    return build_face_network(recipe.arch, recipe.bounds, keyed=description.keyed), description


def _finished(recipe: DefenseRecipe, looks: Tensor, answers: Tensor) -> Tensor:
    return composite(looks, answers) if recipe.kind == "face" else answers


def _objective(
    targets: list[Target], recipe: FaceRecipe | FrameRecipe, answers: Tensor, batch: dict[str, Tensor]
) -> tuple[Tensor, dict[str, Tensor]]:
    outputs = _finished(recipe, batch["looks"], answers)
    losses = picture_losses(batch["looks"], outputs)
    if recipe.kind == "face":
        losses |= field_losses(batch["looks"], outputs, answers)
    total = sum(weight * losses[name] for name, weight in recipe.aesthetics if weight)
    if recipe.kind == "frame" and load_look(recipe.looks[0]).is_grey:
        # Under a grey look `apply` keeps no colour, so no protection may lie in it.
        outputs = ops.stack([grey(outputs)] * 3, axis=-1)
    figures = {"similarity": 0.0, "linked": 0.0, "ssim": 1 - losses["ssim"]}
    for number, (target, share) in enumerate(zip(targets, shares(recipe.batch_size, len(targets)), strict=True)):
        embeddings = target.embed(outputs[share], batch[f"rows_{number}"], batch[f"columns_{number}"])
        similarities = ops.sum(embeddings * batch[f"identities_{number}"], axis=-1)
        loss = past_margin(similarities, recipe.margin) if recipe.margin else feat(similarities, target.threshold)
        if recipe.kind == "face" and recipe.unlinking:
            linked = pair_similarities(embeddings)
            loss += recipe.unlinking * ops.mean(ops.relu(linked))
            figures["linked"] += ops.mean(linked) / len(targets)
        total += loss / len(targets)
        figures["similarity"] += ops.mean(similarities) / len(targets)
    return total, figures


def _draw_samples(network: keras.Model, recipe: DefenseRecipe, samples: Batch, path: Path) -> None:
    """Three rows: the look alone, the protected face, and their difference four times as strong."""
    images, looks = ops.convert_to_tensor(samples["images"]), samples["looks"]
    protected = ops.convert_to_numpy(_finished(recipe, ops.convert_to_tensor(looks), network(images, training=False)))
    sheet = np.vstack([np.hstack(list(row)) for row in (looks, protected, 0.5 + 4 * (protected - looks))])
    picture = Image.fromarray(np.clip(sheet * 255, 0, 255).round().astype(np.uint8))
    with atomic_path(path) as partial_path:
        picture.resize((picture.width * 3 // 2, picture.height * 3 // 2)).save(partial_path)
