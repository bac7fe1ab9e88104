"""Trains a defense of either kind."""

from dataclasses import dataclass, replace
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
from auramask_rt.train.data.crops import load_crops
from auramask_rt.train.data.datasets import split, training_photos
from auramask_rt.train.data.face_batches import FaceBatches
from auramask_rt.train.data.frame_batches import FrameBatches
from auramask_rt.train.data.paper_batches import PaperBatches
from auramask_rt.train.data.portraits import find_portraits
from auramask_rt.train.devices import placed
from auramask_rt.train.loop import fit
from auramask_rt.train.losses.objective import DefenseObjective, finished
from auramask_rt.train.networks.bounded import build_bounded_network
from auramask_rt.train.networks.face import NETWORK_STRENGTH, OUTPUT_BOUNDS, build_face_network
from auramask_rt.train.networks.frame import build_frame_network
from auramask_rt.train.recipe import ANY_LOOK, AnyRecipe, BoundedRecipe, FaceRecipe, FrameRecipe
from auramask_rt.train.settings import check_settings
from auramask_rt.train.storage.checkpoint import RunFolder, checkpoint_recipe
from auramask_rt.train.storage.keras_file import save_network, stored_recipe
from auramask_rt.train.storage.warm_start import copy_weights
from auramask_rt.train.targets.onnx_operators import Tensor
from auramask_rt.train.targets.target import Target

SAMPLES = 8


@dataclass(frozen=True)
class Trained:
    """The result of a training run."""

    metadata: Metadata
    steps: int
    held_out: dict[str, float]
    """The loss and its figures on the photos that `validation_share` kept out, if any."""


def train_defense(recipe: AnyRecipe, output: Path) -> Trained:
    """Train, or resume, and keep the latest network in the `.keras` file `output`."""
    recipe = _continuing(recipe, output)
    with placed(recipe, [share.pictures.stop - share.pictures.start for share in recipe.shares()]):
        return _train(recipe, output)


def _continuing(recipe: AnyRecipe, output: Path) -> AnyRecipe:
    """A run that resumes or starts from a network with `bounds` goes on with that network, and with its defaults."""
    earlier = checkpoint_recipe(output) or (stored_recipe(recipe.start_from) if recipe.start_from else {})
    if isinstance(recipe, FaceRecipe) and "bounds" in earlier:
        return check_settings(BoundedRecipe, recipe.model_dump(mode="json", exclude_unset=True))
    return recipe


def _train(recipe: AnyRecipe, output: Path) -> Trained:
    run = RunFolder(output, recipe)
    keras.utils.set_random_seed(recipe.seed)
    network, metadata = _build(recipe)
    earlier_targets = copy_weights(recipe.start_from, network).targets if recipe.start_from else {}
    targets = [Target(open_recogniser(share.target)) for share in recipe.shares()]
    named = {target.recogniser.sha256: target.recogniser.name for target in targets}
    metadata = replace(metadata, targets=metadata.targets | earlier_targets | named)
    objective, batches = DefenseObjective(recipe, targets), _batches(recipe, targets, run)
    training, held_out = split(len(batches.paths), recipe.validation_share, recipe.seed)
    if held_out.size:
        with atomic_path(run.path / "held-out.txt") as listing:
            listing.write_bytes(b"".join(bytes(batches.paths[index]) + b"\n" for index in held_out))
    random = np.random.default_rng(recipe.seed)
    drawn = batches.samples(random.permutation(held_out if held_out.size else training)[:SAMPLES], random)
    samples = batches.prepare(keras.tree.map_structure(ops.convert_to_tensor, drawn))

    def publish() -> None:
        save_network(network, recipe, output, replace(metadata, steps=run.progress.step))
        _draw_samples(network, recipe, samples, run.samples)

    draw, draw_held_out = partial(batches.draw, training), partial(batches.draw, held_out) if held_out.size else None
    figures = fit(
        network, objective, objective.figures, draw, recipe, run, publish, draw_held_out, prepare=batches.prepare
    )
    return Trained(replace(metadata, steps=run.progress.step), run.progress.step, figures)


def _batches(recipe: AnyRecipe, targets: list[Target], run: RunFolder) -> FaceBatches | FrameBatches | PaperBatches:
    if not isinstance(recipe, FrameRecipe):
        return FaceBatches(load_crops(recipe.data, Detector(recipe.detector), run), targets, recipe)
    paths = training_photos(recipe.data)
    if recipe.framing == "paper":
        return PaperBatches(paths, targets, recipe)
    return FrameBatches(find_portraits(paths, Detector(recipe.detector), run), targets, recipe)


def _build(recipe: AnyRecipe) -> tuple[keras.Model, Metadata]:
    look = next((look for look in recipe.looks if look != ANY_LOOK), None)
    if isinstance(recipe, FrameRecipe):
        side = max(recipe.window, PAPER_SIDE)
        # The paper's framing shows a whole photo in the window, so a face's size follows the window's.
        eye_distance = recipe.eye_distance * (recipe.window / PAPER_SIDE if recipe.framing == "paper" else 1)
        return build_frame_network(recipe.arch, recipe.epsilon), Metadata("frame", look, (side, side), eye_distance)
    metadata = Metadata("face", look, keyed=recipe.unlinking > 0)
    if isinstance(recipe, BoundedRecipe):
        network = build_bounded_network(recipe.arch, recipe.bounds, keyed=metadata.keyed)
        return network, replace(metadata, bounds=recipe.bounds.model_dump())
    encoder = open_recogniser(recipe.encoder)
    network = build_face_network(recipe.arch, encoder.path, keyed=metadata.keyed, size_weight=recipe.aesthetics.size)
    return network, replace(
        metadata, bounds=OUTPUT_BOUNDS, network_strength=NETWORK_STRENGTH, targets={encoder.sha256: encoder.name}
    )


def _draw_samples(network: keras.Model, recipe: AnyRecipe, samples: dict[str, Tensor], path: Path) -> None:
    """Three rows: the unprotected face, the protected one, and their difference four times as strong."""
    results = samples["references"], finished(recipe, samples["references"], network(samples["images"], training=False))
    before, after = map(ops.convert_to_numpy, results)
    sheet = np.vstack([np.hstack(list(row)) for row in (before, after, 0.5 + 4 * (after - before))])
    picture = Image.fromarray(np.clip(sheet * 255, 0, 255).round().astype(np.uint8))
    with atomic_path(path) as partial_path:
        picture.resize((picture.width * 3 // 2, picture.height * 3 // 2)).save(partial_path)
