"""A network on disk: an ordinary `.keras` archive. Ours also hold their recipe and a defense's metadata."""

import json
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import keras

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.files import atomic_path
from auramask_rt.runtime.models.metadata import Metadata
from auramask_rt.train.recipe import Schedule
from auramask_rt.train.storage.keras_config import UnknownObjectError, vetted

METADATA, RECIPE = "aurart.json", "recipe.json"
CONFIG, WEIGHTS = "config.json", "model.weights.h5"


def save_network(network: keras.Model, recipe: Schedule, path: Path, metadata: Metadata | None = None) -> None:
    """Write `network` as a `.keras` archive, with its recipe and its metadata inside."""
    with atomic_path(path) as partial:
        network.save(partial)
        with ZipFile(partial, "a") as archive:
            archive.writestr(RECIPE, recipe.model_dump_json(indent=2))
            if metadata:
                archive.writestr(METADATA, metadata.to_json())


def load_network(path: Path, policy: str = "float32") -> keras.Model:
    """The model in a `.keras` file, or in the folder that Keras saves unzipped. No code from it is run."""
    if (config := _member(path, CONFIG)) is None:
        raise AurartError(f"{path}: not a Keras model, since it has no {CONFIG}")
    try:
        network = keras.saving.deserialize_keras_object(vetted(json.loads(config), policy), safe_mode=True)
        network.load_weights(path / WEIGHTS if path.is_dir() else path)
    except UnknownObjectError as error:
        raise AurartError(
            f"{path}: refused, since loading its {str(error)!r} could run code. "
            "Save the model as a functional one, of Keras's own layers and operations."
        ) from error
    except Exception as error:  # Keras, HDF5 and zip report damage under many types
        raise AurartError(f"{path}: not a readable Keras model ({str(error).splitlines()[0][:200]})") from error
    return network


def load_metadata(path: Path) -> Metadata | None:
    """Read the metadata in a `.keras` file. It is None for a model that `aurart train` did not make."""
    text = _member(path, METADATA)
    return None if text is None else Metadata.from_json(text, path)


def stored_recipe(path: Path) -> dict[str, Any]:
    """Return the settings that trained the network, or none for one that `aurart` did not train."""
    return json.loads(_member(path, RECIPE) or "{}")


def _member(path: Path, name: str) -> bytes | None:
    if not path.exists():
        raise AurartError(f"{path}: no such file")
    if path.is_dir():
        return (path / name).read_bytes() if (path / name).is_file() else None
    try:
        with ZipFile(path) as archive:
            return archive.read(name) if name in archive.namelist() else None
    except Exception as error:  # zip reports damage under many types
        raise AurartError(f"{path}: not a readable .keras file; it may be cut short ({error})") from error
