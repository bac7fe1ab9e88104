"""Trains the face detector."""

from functools import partial
from pathlib import Path

import keras
import numpy as np

from auramask_rt.train.detector.material import load_material
from auramask_rt.train.detector.network import build_detector, load_detector
from auramask_rt.train.detector.objective import FIGURES, detection_loss, encode
from auramask_rt.train.detector.recipe import DetectorRecipe
from auramask_rt.train.detector.tiles import Tiles
from auramask_rt.train.devices import placed
from auramask_rt.train.loop import Batch, fit
from auramask_rt.train.storage.checkpoint import RunFolder
from auramask_rt.train.storage.keras_file import save_network


def train_detector(recipe: DetectorRecipe, output: Path) -> None:
    """Train, or resume, and keep the latest detector in the `.keras` file `output`."""
    with placed(recipe):
        run = RunFolder(output, recipe)
        keras.utils.set_random_seed(recipe.seed)
        detector = build_detector()
        if recipe.start_from:
            detector.set_weights(load_detector(recipe.start_from).get_weights())
        tiles = Tiles(load_material(recipe, run))
        fit(
            detector,
            partial(detection_loss, smallest_face=recipe.smallest_face),
            FIGURES,
            partial(draw_batch, tiles, recipe.batch_size),
            recipe,
            run,
            lambda: save_network(detector, recipe, output),
        )


def draw_batch(tiles: Tiles, size: int, random: np.random.Generator) -> Batch:
    """Draw `size` tiles, with the outputs wanted for them."""
    drawn = [tiles.draw(random) for _ in range(size)]
    wanted, weights = zip(*map(encode, drawn), strict=True)
    images = np.stack([tile.pixels for tile in drawn]).astype(np.float32)
    return {"images": images, "wanted": np.stack(wanted), "weights": np.stack(weights)}
