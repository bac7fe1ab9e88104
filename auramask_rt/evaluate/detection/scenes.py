"""Reads the annotations of scenes in which every face has a box."""

import json
from pathlib import Path

import numpy as np

from auramask_rt.runtime.errors import AurartError


def read_scenes(path: Path) -> dict[Path, tuple[np.ndarray, np.ndarray]]:
    """Read each photo's boxes (left, top, right, bottom) and which of them to ignore.

    `scenes.json` maps the names of the photos in the folder `scenes` to rows of `[x, y, width, height, ignore]`.
    """
    try:
        tables = {name: np.array(rows, float).reshape(-1, 5) for name, rows in json.loads(path.read_bytes()).items()}
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise AurartError(f"{path}: must map photo names to rows of [x, y, width, height, ignore] ({error})") from error
    return {
        path.with_suffix("") / name: (np.hstack([rows[:, :2], rows[:, :2] + rows[:, 2:4]]), rows[:, 4] > 0)
        for name, rows in tables.items()
    }
