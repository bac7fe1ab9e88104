"""DeepFace's MTCNN, the detector of the paper's measurements."""

import threading
from pathlib import Path

import numpy as np

from auramask_rt.runtime.errors import AurartError, is_installed, pip_command, require_extra
from auramask_rt.runtime.faces.face import Face


class Mtcnn:
    """Detects faces for the judges, in place of a `Detector`. It needs the packages mtcnn and tensorflow."""

    path = Path("mtcnn")
    confident_score = 0.0

    def __init__(self) -> None:
        require_extra("deepface", "deepface")
        if not (is_installed("mtcnn") and is_installed("tensorflow")):
            raise AurartError(f"DeepFace's MTCNN is not installed; run: {pip_command('install mtcnn tensorflow')}")
        from deepface.models.face_detection.MtCnn import MtCnnClient

        self._network, self._lock = MtCnnClient().model, threading.Lock()

    def __call__(self, image: np.ndarray) -> list[Face]:
        """Return the faces in an RGB uint8 picture, the most confident first."""
        with self._lock:
            detections = self._network.detect_faces(image)
        points = ("left_eye", "right_eye", "nose", "mouth_left", "mouth_right")
        faces = []
        for each in sorted(detections, key=lambda each: -each["confidence"]):
            left, top, width, height = each["box"]
            landmarks = np.array([each["keypoints"][name] for name in points], float)
            faces.append(Face(np.array([left, top, left + width, top + height], float), landmarks, each["confidence"]))
        return faces
