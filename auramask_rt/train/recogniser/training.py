"""Trains the face recogniser."""

from pathlib import Path

import keras
import numpy as np

from auramask_rt.evaluate.judges.loading import open_recogniser
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.alignment import INNER_COLUMNS, INNER_ROWS
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.train.data.crops import load_crops
from auramask_rt.train.devices import placed
from auramask_rt.train.loop import fit
from auramask_rt.train.networks.recogniser import NAME, build_recogniser
from auramask_rt.train.recogniser.labels import PCA_FACES, Labeller
from auramask_rt.train.recogniser.live_labels import LiveLabels
from auramask_rt.train.recogniser.recipe import RecogniserRecipe
from auramask_rt.train.recogniser.stored_labels import StoredLabels
from auramask_rt.train.storage.checkpoint import RunFolder
from auramask_rt.train.storage.keras_file import load_network, save_network
from auramask_rt.train.targets.target import Target


def train_recogniser(recipe: RecogniserRecipe, output: Path) -> None:
    """Train, or resume, and keep the latest network in the `.keras` file `output`."""
    with placed(recipe):
        run = RunFolder(output, recipe)
        keras.utils.set_random_seed(recipe.seed)
        student = build_recogniser()
        if recipe.start_from:
            student.set_weights(load_recogniser(recipe.start_from).get_weights())
        lesson = _lesson(student, recipe, run)

        def publish() -> None:
            save_network(student, recipe, output)

        fit(student, lesson, lesson.figures, lesson.draw, recipe, run, publish, prepare=lesson.prepare)


def _lesson(student: keras.Model, recipe: RecogniserRecipe, run: RunFolder) -> LiveLabels | StoredLabels:
    teachers = [open_recogniser(source) for source in recipe.teachers]
    crops = load_crops(recipe.data, Detector(recipe.detector), run)
    sample = crops.sample(PCA_FACES)
    start = _embedded(student, crops.pixels[sample]) if recipe.start_from else None
    labeller = Labeller([crops.embed(each, sample) for each in teachers], list(recipe.teachers.values()), start)
    if recipe.live_teachers:
        return LiveLabels(student, list(map(Target, teachers)), labeller, crops, recipe)

    def label_all() -> np.ndarray:
        return labeller(np, [crops.embed(each, np.arange(len(crops.paths))) for each in teachers])

    return StoredLabels(
        crops, run.cached("labels", [*(each.path for each in teachers), *crops.paths], label_all), recipe.batch_size
    )


def _embedded(student: keras.Model, crops: np.ndarray) -> np.ndarray:
    return np.asarray(student.predict(crops[:, INNER_ROWS, INNER_COLUMNS] / np.float32(255), verbose=0), np.float32)


def load_recogniser(path: Path) -> keras.Model:
    """Load a network that `train_recogniser` wrote."""
    if (network := load_network(path)).name != NAME:
        raise AurartError(f"{path}: not a network from `aurart recogniser train`")
    return network
