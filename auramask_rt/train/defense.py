"""Trains a defense of either kind."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import keras
import numpy as np
from keras import ops
from PIL import Image

from auramask_rt.evaluate.judges.loading import open_recogniser
from auramask_rt.runtime.defenses.frame import PAPER_SIDE
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.files import atomic_path
from auramask_rt.runtime.models.metadata import Metadata
from auramask_rt.train.data.aligned_batches import Batches
from auramask_rt.train.data.datasets import split, training_photos
from auramask_rt.train.data.paper_batches import PaperBatches
from auramask_rt.train.data.portraits import find_portraits
from auramask_rt.train.devices import placed
from auramask_rt.train.loop import Batch, fit
from auramask_rt.train.losses.objective import DefenseObjective, finished
from auramask_rt.train.networks.face import build_face_network
from auramask_rt.train.networks.frame import build_frame_network
from auramask_rt.train.recipe import ANY_LOOK, DefenseRecipe, FaceRecipe, FrameRecipe
from auramask_rt.train.storage.checkpoint import RunFolder
from auramask_rt.train.storage.keras_file import save_network
from auramask_rt.train.storage.warm_start import copy_weights
from auramask_rt.train.targets.target import Target

SAMPLES = 8


def train_defense(recipe: FaceRecipe | FrameRecipe, output: Path) -> Metadata:
    """Train, or resume, and keep the latest network in the `.keras` file `output`."""
    with placed(recipe, [share.stop - share.start for share in recipe.shares()]):
        return _train(recipe, output)


def _train(recipe: FaceRecipe | FrameRecipe, output: Path) -> Metadata:
    run = RunFolder(output, recipe)
    keras.utils.set_random_seed(recipe.seed)
    network, metadata = _build(recipe)
    earlier_targets = copy_weights(recipe.start_from, network).targets if recipe.start_from else {}
    targets = [Target(open_recogniser(source)) for source in recipe.targets]
    named = {target.recogniser.sha256: target.recogniser.name for target in targets}
    metadata = replace(metadata, targets=earlier_targets | named)
    objective, batches = DefenseObjective(recipe, targets), _batches(recipe, targets, run)
    training, held_out = split(len(batches.paths), recipe.validation_share, recipe.seed)
    if held_out.size:
        with atomic_path(run.path / "held-out.txt") as listing:
            listing.write_bytes(b"".join(bytes(batches.paths[index]) + b"\n" for index in held_out))
    random = np.random.default_rng(recipe.seed)
    samples = batches.samples(random.permutation(held_out if held_out.size else training)[:SAMPLES], random)

    def publish() -> None:
        save_network(network, recipe, output, replace(metadata, steps=run.progress.step))
        _draw_samples(network, recipe, samples, run.samples)

    draw_held_out = partial(batches.draw, held_out) if held_out.size else None
    fit(network, objective, objective.figures, partial(batches.draw, training), recipe, run, publish, draw_held_out)
    return replace(metadata, steps=run.progress.step)


def _batches(recipe: FaceRecipe | FrameRecipe, targets: list[Target], run: RunFolder) -> Batches | PaperBatches:
    paths = training_photos(recipe.data)
    if recipe.kind == "frame" and recipe.framing == "paper":
        return PaperBatches(paths, targets, recipe)
    return Batches(find_portraits(paths, Detector(recipe.detector), run), targets, recipe, run)


def _build(recipe: FaceRecipe | FrameRecipe) -> tuple[keras.Model, Metadata]:
    look = next((look for look in recipe.looks if look != ANY_LOOK), None)
    if isinstance(recipe, FrameRecipe):
        side = max(recipe.window, PAPER_SIDE)
        # The paper's framing shows a whole photo in the window, so a face's size follows the window's.
        eye_distance = recipe.eye_distance * (recipe.window / PAPER_SIDE if recipe.framing == "paper" else 1)
        metadata = Metadata("frame", look, (side, side), eye_distance)
        return build_frame_network(recipe.arch, recipe.epsilon), metadata
    metadata = Metadata("face", look, bounds=recipe.bounds.model_dump(), keyed=recipe.unlinking > 0)
    return build_face_network(recipe.arch, recipe.bounds, keyed=metadata.keyed), metadata


def _draw_samples(network: keras.Model, recipe: DefenseRecipe, samples: Batch, path: Path) -> None:
    """Three rows: the look alone, the protected face, and their difference four times as strong."""
    images, looks = ops.convert_to_tensor(samples["images"]), samples["looks"]
    protected = ops.convert_to_numpy(finished(recipe, ops.convert_to_tensor(looks), network(images, training=False)))
    sheet = np.vstack([np.hstack(list(row)) for row in (looks, protected, 0.5 + 4 * (protected - looks))])
    picture = Image.fromarray(np.clip(sheet * 255, 0, 255).round().astype(np.uint8))
    with atomic_path(path) as partial_path:
        picture.resize((picture.width * 3 // 2, picture.height * 3 // 2)).save(partial_path)
