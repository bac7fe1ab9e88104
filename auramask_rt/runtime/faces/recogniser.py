"""Face recognisers: ONNX files that turn an aligned face into an embedding, whose cosines compare people."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.alignment import crop_face
from auramask_rt.runtime.faces.face import Face
from auramask_rt.runtime.files import digest
from auramask_rt.runtime.models.locations import BUNDLED
from auramask_rt.runtime.models.sessions import open_session

FALSE_ACCEPT_RATE = 0.001
BUNDLED_NAME, BUNDLED_RECOGNISER = "bundled", BUNDLED / "recogniser.onnx"
METADATA_KEY = "aurart-recogniser"


class Recogniser:
    """The recogniser in the ONNX file `path`, which takes float RGB `[N, 3, height, width]` in [0, 1].

    The file's metadata, or else a JSON file of the same name, gives its `template`: where five landmarks lie in its
    input. It may also give the `threshold`, the cosine above which two faces match.
    """

    threshold: float | None = None
    """A published cosine, which measuring and training use as it is. Without one they calibrate their own."""
    takes_bgr = False

    def __init__(self, path: Path) -> None:
        self._open(path, BUNDLED_NAME if path == BUNDLED_RECOGNISER else path.stem)
        shape = self._input.shape
        if len(shape) != 4 or shape[1] != 3 or not all(isinstance(side, int) for side in shape[2:]):
            raise AurartError(f"{path}: a recogniser takes [N, 3, height, width] at a fixed size, not {shape}")
        self.size: tuple[int, int] = (shape[3], shape[2])
        self.shown_columns = np.ones(self.size[0], np.float32)
        stored = self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
        source = path if stored else path.with_suffix(".json")
        try:
            facts = json.loads(stored or source.read_bytes())
            self.template = np.array(facts["template"], float).reshape(5, 2)
            if not (np.isfinite(self.template).all() and self.template.std(axis=0).all()):
                raise ValueError("they must be five different points")
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise AurartError(
                f'{source}: must give the recogniser\'s five landmarks as {{"template": [[x, y], ...]}} ({error})'
            ) from error
        self.stated_threshold = _checked_threshold(facts.get("threshold"), source)
        """For when there are too few people to calibrate on."""

    def _open(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        self._session = open_session(path)
        self._input = self._session.get_inputs()[0]

    @cached_property
    def sha256(self) -> str:
        """The digest of the file, by which a defense names its targets."""
        return digest(self.path)

    def is_among(self, targets: Mapping[str, str]) -> bool | None:
        """Tell whether this is one of a defense's `targets`, which are names by digest. None if it names none."""
        # Each release's bundled recogniser is trained on from the last, so a defense has seen it under any digest.
        if self.path == BUNDLED_RECOGNISER and BUNDLED_NAME in targets.values():
            return True
        return self.sha256 in targets if targets else None

    def crop(self, image: np.ndarray, landmarks: np.ndarray, box: np.ndarray | None = None) -> np.ndarray:
        """Cut this recogniser's input out of a picture. Only recognisers that align by the `box` use it."""
        return crop_face(image, landmarks, self.template, self.size[::-1]).pixels

    def embed(self, crop: np.ndarray) -> np.ndarray:
        """The unit embedding of one RGB uint8 crop."""
        return unit(self._session.run(None, {self._input.name: self._as_input(crop)})[0].ravel())

    def embed_face(self, image: np.ndarray, face: Face) -> np.ndarray:
        """Return the unit embedding of a detected face."""
        return self.embed(self.crop(image, face.landmarks, face.box))

    def embed_whole(self, picture: np.ndarray) -> np.ndarray:
        """Return the unit embedding of a whole picture, resized without alignment."""
        return self.embed(cv2.resize(picture, self.size, interpolation=cv2.INTER_AREA))

    def _as_input(self, crop: np.ndarray) -> np.ndarray:
        return crop.transpose(2, 0, 1)[None].astype(np.float32) / 255


def gradient_path(recogniser: Path) -> Path:
    """Return where a recogniser's gradient graph lies, if `aurart recogniser export` made it."""
    return recogniser.with_suffix(".gradient.onnx")


def _checked_threshold(stated: object, source: Path) -> float | None:
    """No two faces would match at a cosine of 1 or more, or at NaN, so every bare face would pass."""
    if stated is None:
        return None
    try:
        threshold = float(str(stated))
    except ValueError:
        threshold = np.nan
    if not 0 < threshold < 1:
        raise AurartError(f'{source}: "threshold" is a cosine, above 0 and below 1, and can\'t be {stated!r}')
    return threshold


def names_of(judges: Sequence[Recogniser]) -> list[str]:
    """Results are kept by name, so no two may share one."""
    names = [judge.name for judge in judges]
    if shared := [name for name in names if names.count(name) > 1]:
        raise AurartError(f"two judges are both called {shared[0]}; give each once, or rename one")
    return names


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale vectors to a length of one."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def shared_mean(embeddings: np.ndarray) -> np.ndarray:
    """What to subtract from unit embeddings before a cosine: zero, unless they all point nearly one way."""
    mean = embeddings.mean(axis=0)
    return mean if np.linalg.norm(mean) > 0.98 and len(embeddings) > 1 else np.zeros_like(mean)


def match_threshold(embeddings: np.ndarray, people: np.ndarray) -> float:
    """The cosine that one in a thousand pairs of different people exceeds."""
    different = np.triu(people[:, None] != people)
    return float(np.quantile((embeddings @ embeddings.T)[different], 1 - FALSE_ACCEPT_RATE))
