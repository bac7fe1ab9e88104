"""Trains a face defense."""

from functools import partial
from pathlib import Path

import keras
import numpy as np
from keras import ops
from PIL import Image

from auramask_rt.evaluate.recogniser import Recogniser
from auramask_rt.runtime.description import Description
from auramask_rt.runtime.detector import Detector
from auramask_rt.runtime.files import atomic_path
from auramask_rt.train.checkpoint import RunFolder
from auramask_rt.train.face_batches import draw_batch, draw_crop, shares
from auramask_rt.train.face_network import build_face_network
from auramask_rt.train.imaging import composite
from auramask_rt.train.keras_file import save_network
from auramask_rt.train.loop import fit
from auramask_rt.train.losses import aesthetic_losses, feat
from auramask_rt.train.onnx_import import Tensor
from auramask_rt.train.portraits import find_portraits
from auramask_rt.train.recipe import ANY_LOOK, DefenseRecipe
from auramask_rt.train.target import Target, differentiable

SAMPLES = 8


def train_defense(recipe: DefenseRecipe, output: Path) -> Description:
    """Train, or resume, and keep the latest network in the `.keras` file `output`."""
    run = RunFolder(output, recipe)
    recognisers = [Recogniser(path) for path in recipe.targets]
    frozen = [differentiable(recogniser) for recogniser in recognisers]
    portraits = find_portraits(recipe.data, Detector(recipe.detector), run)
    targets = [Target(*pair, portraits, run) for pair in zip(recognisers, frozen, strict=True)]
    keras.utils.set_random_seed(recipe.seed)
    network = build_face_network(recipe.arch, recipe.bounds)
    random = np.random.default_rng(recipe.seed)
    chosen = random.permutation(len(portraits.paths))[:SAMPLES]
    samples = np.stack([draw_crop(portraits, index, recipe.looks, random)[0] for index in chosen])

    def describe() -> Description:
        return Description(
            look=next((look for look in recipe.looks if look != ANY_LOOK), "moon"),
            bounds=recipe.bounds.model_dump(),
            targets={recogniser.sha256: recogniser.name for recogniser in recognisers},
            steps=run.progress.step,
        )

    def publish() -> None:
        save_network(network, recipe, output, describe())
        _draw_samples(network, samples, run.samples)

    objective, batches = partial(_objective, targets, recipe), partial(draw_batch, portraits, targets, recipe)
    fit(network, objective, ("similarity", "ssim", "blemish"), batches, recipe, run, publish)
    return describe()


def _objective(
    targets: list[Target], recipe: DefenseRecipe, changes: Tensor, batch: dict[str, Tensor]
) -> tuple[Tensor, dict[str, Tensor]]:
    outputs = composite(batch["images"], changes)
    losses = aesthetic_losses(batch["images"], outputs, changes)
    total = sum(weight * losses[name] for name, weight in recipe.aesthetics if weight)
    mean_similarity = 0.0
    for number, (target, share) in enumerate(zip(targets, shares(recipe.batch_size, len(targets)), strict=True)):
        similarities = target.similarities(
            outputs[share], *(batch[f"{part}_{number}"] for part in ("rows", "columns", "identities"))
        )
        total += feat(similarities, target.threshold) / len(targets)
        mean_similarity += ops.mean(similarities) / len(targets)
    return total, {"similarity": mean_similarity, "ssim": 1 - losses["ssim"], "blemish": losses["blemish"]}


def _draw_samples(network: keras.Model, crops: np.ndarray, path: Path) -> None:
    """Three rows: the look alone, the protected face, and their difference four times as strong."""
    images = ops.convert_to_tensor(crops)
    protected = ops.convert_to_numpy(composite(images, network(images, training=False)))
    sheet = np.vstack([np.hstack(list(row)) for row in (crops, protected, 0.5 + 4 * (protected - crops))])
    picture = Image.fromarray(np.clip(sheet * 255, 0, 255).round().astype(np.uint8))
    with atomic_path(path) as partial_path:
        picture.resize((picture.width * 3 // 2, picture.height * 3 // 2)).save(partial_path)
