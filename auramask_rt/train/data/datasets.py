"""The photos to train on: folders, or the paper's data sets by name."""

import io
from pathlib import Path

import numpy as np
from PIL import Image
from platformdirs import user_cache_path
from tqdm import tqdm

from auramask_rt.runtime.errors import AurartError, require_extra
from auramask_rt.runtime.media.folders import photos_in

HUB_REPOS = {"FDF": "logasja/FDF", "LFW": "logasja/lfw", "VGGFace2": "logasja/VGGFace2"}
# As the authors load it.
HUB_CONFIGS = {"VGGFace2": "256"}
# The paper leaves out what would have to be enlarged.
SMALLEST_SIDE = {"FDF": 256}


def training_photos(data: list[Path]) -> list[Path]:
    """List the photos of folders and named data sets. A folder that exists wins over a data set of its name."""
    return photos_in([_fetched(str(each)) if str(each) in HUB_REPOS and not each.is_dir() else each for each in data])


def split(count: int, validation_share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The indices to train on, and those to hold out."""
    held = max(round(count * validation_share), 1) if validation_share else 0
    if held >= count:
        raise AurartError(f"a validation_share of {validation_share:g} leaves none of {count} photos to train on")
    order = np.random.default_rng(seed).permutation(count)
    return np.sort(order[held:]), np.sort(order[:held])


def _fetched(name: str) -> Path:
    """The training split as a folder of its own files, which every part of training can read."""
    folder = user_cache_path("aurart") / "data" / name
    if folder.is_dir():
        return folder
    require_extra("datasets", "datasets")
    import datasets

    try:
        rows = datasets.load_dataset(HUB_REPOS[name], HUB_CONFIGS.get(name), split="train").cast_column(
            "image", datasets.Image(decode=False)
        )
    except Exception as error:  # the hub's errors vary with its HTTP client
        raise AurartError(
            f"can't load {name} from https://huggingface.co/datasets/{HUB_REPOS[name]} ({type(error).__name__}). "
            f"Put its photos in {folder}, or give their folder with --data."
        ) from error
    unfinished = folder.with_suffix(".partial")
    for index, row in enumerate(tqdm(rows, f"Unpacking {name}")):
        content = row["image"]["bytes"] or Path(row["image"]["path"]).read_bytes()
        with Image.open(io.BytesIO(content)) as image:
            if min(image.size) >= SMALLEST_SIDE.get(name, 0):
                path = unfinished / f"{index // 10_000:03}" / f"{index:07}.{str(image.format).lower()}"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
    if not unfinished.is_dir():
        raise AurartError(f"{name}: has no photo that is large enough")
    return unfinished.rename(folder)
