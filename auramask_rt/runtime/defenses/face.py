"""A face defense sees an aligned crop that has its look already, and answers with bounded fields."""

import numpy as np

from auramask_rt.runtime.faces.alignment import CROP_TEMPLATE, AlignedCrop, crop_face, scale_of
from auramask_rt.runtime.faces.compositing import apply_fields
from auramask_rt.runtime.looks import Look
from auramask_rt.runtime.models.metadata import Metadata

NO_CHANGE = 128


def boost(to_crop: np.ndarray, look: Look) -> float:
    """How much more of its change a face needs, to be protected as well as others are."""
    # Under about 65 px it has too few pixels for the finer part of a change.
    for_size = np.clip(1 + (scale_of(to_crop) - 1.2) / 4, 1, 1.3)
    # A harsh look strengthens the face's own features, against a change that is bounded. Grey makes up for that.
    for_look = 1 if look.is_grey else np.clip(1 + 0.35 * (look.contrast - 1.1), 1, 1.16)
    return float(for_size * for_look)


class FaceDefense:
    def __init__(self, metadata: Metadata) -> None:
        self._crop = metadata.crop
        bounds = metadata.bounds
        # The contrast field multiplies a face's detail, which stays within half the range of brightness.
        reach = [bounds["warp"], bounds["warp"], bounds["shade"], bounds["residual"] + bounds["contrast"] / 2]
        self.field_steps = np.maximum(reach, 1e-6).astype(np.float32) / 127
        """What one level of each of the network's four outputs is worth."""

    def cut(self, original: np.ndarray, looked: np.ndarray, landmarks: np.ndarray) -> AlignedCrop:
        return crop_face(looked, landmarks, CROP_TEMPLATE, self._crop)

    def paste(self, looked: np.ndarray, look: Look, cut: AlignedCrop, answer: np.ndarray, strength: float) -> None:
        fields = (answer.astype(np.float32) - NO_CHANGE) * (
            self.field_steps * np.float32(strength * boost(cut.matrix, look))
        )
        apply_fields(looked, fields, cut.matrix, is_grey=look.is_grey)
