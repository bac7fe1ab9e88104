"""Trains the face detector."""

from pathlib import Path

import keras
import numpy as np

from auramask_rt.train.detector.labels import load_material
from auramask_rt.train.detector.network import build_detector
from auramask_rt.train.detector.objective import detection_loss, encode
from auramask_rt.train.detector.recipe import DetectorRecipe
from auramask_rt.train.detector.tiles import Tiles
from auramask_rt.train.devices import placed
from auramask_rt.train.loop import Batch, fit
from auramask_rt.train.storage.checkpoint import RunFolder
from auramask_rt.train.storage.keras_file import save_network


def train_detector(recipe: DetectorRecipe, output: Path) -> None:
    """Train, or resume, and keep the latest network in the `.keras` file `output`."""
    with placed(recipe):
        _train(recipe, output)


def _train(recipe: DetectorRecipe, output: Path) -> None:
    run = RunFolder(output, recipe)
    tiles = Tiles(load_material(recipe, run))
    keras.utils.set_random_seed(recipe.seed)
    network = build_detector()

    def draw_batch(random: np.random.Generator) -> Batch:
        drawn = [tiles.draw(random) for _ in range(recipe.batch_size)]
        wanted, weights = zip(*map(encode, drawn), strict=True)
        images = np.stack([tile.pixels for tile in drawn]).astype(np.float32)
        return {"images": images, "wanted": np.stack(wanted), "weights": np.stack(weights)}

    fit(
        network,
        detection_loss,
        ("score", "box", "landmarks"),
        draw_batch,
        recipe,
        run,
        lambda: save_network(network, recipe, output),
    )
