"""Checks with the bundled recogniser whether a changed face still matches its original."""

import numpy as np

from auramask_rt.runtime.faces.face import Face
from auramask_rt.runtime.faces.recogniser import BUNDLED_RECOGNISER, Recogniser, unit


class Verifier:
    """Compares faces on the CPU, whichever backend changed them, so that a faulty backend can't pass its own work.

    Attributes:
        threshold: the cosine above which two faces match.
    """

    def __init__(self) -> None:
        self._recogniser = Recogniser(BUNDLED_RECOGNISER)
        self.threshold = self._recogniser.stated_threshold or 0.0

    def identity(self, image: np.ndarray, face: Face) -> np.ndarray:
        """Embed a face together with its mirror image, which says more about the person and less about the photo."""
        crop = self.crop(image, face)
        return unit(self._recogniser.embed(crop) + self._recogniser.embed(crop[:, ::-1]))

    def crop(self, image: np.ndarray, face: Face) -> np.ndarray:
        """Cut out all that the recogniser sees of a face."""
        return self._recogniser.crop(image, face.landmarks)

    def similarity(self, image: np.ndarray, face: Face, identity: np.ndarray) -> float:
        """Return the cosine between `identity` and the face as it is in `image`."""
        return float(self._recogniser.embed(self.crop(image, face)) @ identity)
