"""A trained network on disk: an ordinary `.keras` archive, with its recipe and a defense's description added."""

from pathlib import Path
from zipfile import BadZipFile, ZipFile

import keras

import auramask_rt.train.face_network  # noqa: F401  (registers the layers)
from auramask_rt.runtime.description import Description
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.files import atomic_path
from auramask_rt.train.recipe import Schedule

DESCRIPTION, RECIPE = "aurart.json", "recipe.json"


def save_network(network: keras.Model, recipe: Schedule, path: Path, description: Description | None = None) -> None:
    with atomic_path(path) as partial:
        network.save(partial)
        with ZipFile(partial, "a") as archive:
            archive.writestr(RECIPE, recipe.model_dump_json(indent=2))
            if description:
                archive.writestr(DESCRIPTION, description.to_json())


def load_network(path: Path) -> keras.Model:
    try:
        return keras.saving.load_model(path.resolve(), compile=False, safe_mode=True)
    except (OSError, BadZipFile, ValueError, TypeError, KeyError) as error:
        raise AurartError(f"{path}: not a readable .keras file ({str(error).splitlines()[0]})") from error


def load_defense(path: Path) -> tuple[keras.Model, Description]:
    try:
        with ZipFile(path) as archive:
            text = archive.read(DESCRIPTION) if DESCRIPTION in archive.namelist() else None
    except (OSError, BadZipFile) as error:
        raise AurartError(f"{path}: not a readable .keras file ({error})") from error
    description = Description.from_json(text, path)
    return load_network(path), description
