"""Runs DeepFace's recognisers as judges.

Only its inner modules are imported. `deepface.DeepFace` would switch TensorFlow over to Keras 2.
"""

import sys
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path

import numpy as np

from auramask_rt.runtime.errors import AurartError, require_extra
from auramask_rt.runtime.faces.alignment import FACE_SIZE, FACE_TEMPLATE
from auramask_rt.runtime.faces.recogniser import Recogniser

# DeepFace's module for each, and its name for the addresses of the weights.
MODELS = {
    "ArcFace": ("ArcFace", "WEIGHTS_URL"),
    "VGG-Face": ("VGGFace", "WEIGHTS_URL"),
    "Facenet": ("Facenet", "FACENET128_WEIGHTS"),
    "Facenet512": ("Facenet", "FACENET512_WEIGHTS"),
}
# DeepFace pads the detector's box to a square. This is YuNet's median box on LFW, around `FACE_TEMPLATE`.
USUAL_TOP, USUAL_HEIGHT, USUAL_WIDTH = 10, 110, 80


class DeepFaceRecogniser(Recogniser):
    """One of `MODELS`, with DeepFace's crop and published threshold. Its weights are downloaded on first use."""

    takes_bgr = True

    def __init__(self, name: str) -> None:
        require_extra("deepface", "deepface", "werkzeug")
        from deepface.config.threshold import thresholds

        self._open(_weights(name), name)
        self.threshold = self.stated_threshold = round(1 - thresholds[name]["cosine"], 6)
        side = self._input.shape[1]
        self.size = (side, side)
        scale = side / USUAL_HEIGHT
        self.template = (FACE_TEMPLATE - [(FACE_SIZE - USUAL_HEIGHT) / 2, USUAL_TOP]) * scale
        self.shown_columns = (np.abs(np.arange(side) + 0.5 - side / 2) < USUAL_WIDTH * scale / 2).astype(np.float32)

    def crop(self, image: np.ndarray, landmarks: np.ndarray, box: np.ndarray | None = None) -> np.ndarray:
        """Return DeepFace's own crop of the `box`, or without one its usual crop around the landmarks."""
        if box is None:
            return super().crop(image, landmarks) * self.shown_columns[:, None].astype(np.uint8)
        from deepface.models.Detector import FacialAreaRegion
        from deepface.modules import detection, preprocessing

        (left, top), (right, bottom) = np.clip(box.reshape(2, 2), 0, image.shape[1::-1]).astype(int).tolist()
        # It names eyes by the sitter's left and right.
        right_eye, left_eye = map(tuple, landmarks[:2].astype(int).tolist())
        area = FacialAreaRegion(left, top, right - left, bottom - top, left_eye, right_eye)
        crop = detection.extract_face(area, image, True, 0, 0, 0, "mtcnn").img
        return preprocessing.resize_image(crop / 255, self.size)[0] * 255

    def _as_input(self, crop: np.ndarray) -> np.ndarray:
        return crop[None, ..., ::-1].astype(np.float32) / 255


def _weights(name: str) -> Path:
    from deepface.commons import folder_utils, weight_utils

    module, constant = MODELS[name]
    addresses = getattr(import_module(f"deepface.models.facial_recognition.onnx.{module}"), constant)
    path = Path(folder_utils.get_deepface_home(), ".deepface", "weights", Path(addresses[0]).name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with redirect_stdout(sys.stderr):
            return Path(weight_utils.download_weights_if_necessary(path.name, addresses))
    except (ValueError, OSError) as error:
        raise AurartError(f"can't download {name}'s weights. Fetch {addresses[-1]} and put it at {path}") from error
