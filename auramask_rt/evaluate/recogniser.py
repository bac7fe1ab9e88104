"""A face recogniser: an ONNX file, and beside it a JSON file with its alignment template."""

import hashlib
import json
from pathlib import Path

import numpy as np

from auramask_rt.runtime.align import cut_face
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.sessions import open_session

FALSE_ACCEPT_RATE = 0.001


class Recogniser:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.stem
        self._session = open_session(path)
        self.sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
        self._input = self._session.get_inputs()[0]
        shape = self._input.shape
        if len(shape) != 4 or shape[1] != 3 or not all(isinstance(side, int) for side in shape[2:]):
            raise AurartError(f"{path}: a recogniser takes [N, 3, height, width] at a fixed size, not {shape}")
        self.size: tuple[int, int] = (shape[3], shape[2])
        description = path.with_suffix(".json")
        try:
            self.template = np.array(json.loads(description.read_bytes())["template"], float).reshape(5, 2)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise AurartError(
                f'{description}: must give the recogniser\'s five landmarks as {{"template": [[x, y], ...]}} ({error})'
            ) from error

    def crop(self, image: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
        return cut_face(image, landmarks, self.template, self.size[::-1]).pixels

    def embed(self, crop: np.ndarray) -> np.ndarray:
        """The unit embedding of one RGB uint8 crop."""
        planes = crop.transpose(2, 0, 1)[None].astype(np.float32) / 255
        return unit(self._session.run(None, {self._input.name: planes})[0].ravel())


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def shared_mean(embeddings: np.ndarray) -> np.ndarray:
    """What to subtract from unit embeddings before a cosine: zero, unless they all point nearly one way."""
    mean = embeddings.mean(axis=0)
    return mean if np.linalg.norm(mean) > 0.98 and len(embeddings) > 1 else np.zeros_like(mean)


def match_threshold(embeddings: np.ndarray, people: np.ndarray) -> float:
    """The cosine that one in a thousand pairs of different people exceeds."""
    different = np.triu(people[:, None] != people)
    return float(np.quantile((embeddings @ embeddings.T)[different], 1 - FALSE_ACCEPT_RATE))
