"""A face recogniser: an ONNX file, and beside it a JSON file with its alignment template."""

import json
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.alignment import crop_face
from auramask_rt.runtime.faces.face import Face
from auramask_rt.runtime.files import digest
from auramask_rt.runtime.models.sessions import open_session

FALSE_ACCEPT_RATE = 0.001


class Recogniser:
    threshold: float | None = None
    """A published cosine, which measuring and training use as it is. Without one they calibrate their own."""
    takes_bgr = False

    def __init__(self, path: Path) -> None:
        self._open(path, path.stem)
        shape = self._input.shape
        if len(shape) != 4 or shape[1] != 3 or not all(isinstance(side, int) for side in shape[2:]):
            raise AurartError(f"{path}: a recogniser takes [N, 3, height, width] at a fixed size, not {shape}")
        self.size: tuple[int, int] = (shape[3], shape[2])
        self.shown_columns = np.ones(self.size[0], np.float32)
        metadata = path.with_suffix(".json")
        try:
            facts = json.loads(metadata.read_bytes())
            self.template = np.array(facts["template"], float).reshape(5, 2)
            stated = facts.get("threshold", facts.get("lfw_400_pairs", {}).get("cosine_similarity_at_far_0.001"))
            self.stated_threshold = None if stated is None else float(stated)
            """For when there are too few people to calibrate on."""
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise AurartError(
                f'{metadata}: must give the recogniser\'s five landmarks as {{"template": [[x, y], ...]}} ({error})'
            ) from error

    def _open(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        self._session = open_session(path)
        self.sha256 = digest(path)
        self._input = self._session.get_inputs()[0]

    def crop(self, image: np.ndarray, landmarks: np.ndarray, box: np.ndarray | None = None) -> np.ndarray:
        return crop_face(image, landmarks, self.template, self.size[::-1]).pixels

    def embed(self, crop: np.ndarray) -> np.ndarray:
        """The unit embedding of one RGB uint8 crop."""
        return unit(self._session.run(None, {self._input.name: self._as_input(crop)})[0].ravel())

    def embed_face(self, image: np.ndarray, face: Face) -> np.ndarray:
        return self.embed(self.crop(image, face.landmarks, face.box))

    def embed_whole(self, picture: np.ndarray) -> np.ndarray:
        return self.embed(cv2.resize(picture, self.size, interpolation=cv2.INTER_AREA))

    def _as_input(self, crop: np.ndarray) -> np.ndarray:
        return crop.transpose(2, 0, 1)[None].astype(np.float32) / 255


def names_of(judges: Sequence[Recogniser]) -> list[str]:
    """Results are kept by name, so no two may share one."""
    names = [judge.name for judge in judges]
    if shared := [name for name in names if names.count(name) > 1]:
        raise AurartError(f"two judges are both called {shared[0]}; give each once, or rename one")
    return names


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
