"""Recognisers, and the detectors that they see through, by file or by name."""

from pathlib import Path

from auramask_rt.evaluate.judges.deepface import MODELS, DeepFaceRecogniser
from auramask_rt.evaluate.judges.mtcnn import Mtcnn
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.recogniser import BUNDLED_NAME, BUNDLED_RECOGNISER, Recogniser

JudgeDetector = Detector | Mtcnn


def open_recogniser(source: str | Path) -> Recogniser:
    """Open `"bundled"`, an ONNX file, or one of DeepFace's recognisers by its name."""
    if str(source) == BUNDLED_NAME:
        return Recogniser(BUNDLED_RECOGNISER)
    if Path(source).is_file():
        return Recogniser(Path(source))
    if name := next((name for name in MODELS if name.lower() == str(source).lower()), None):
        return DeepFaceRecogniser(name)
    raise AurartError(f"{source}: no such file, and no recogniser of that name ({', '.join(MODELS)})")


def open_judge_detector(source: str | Path | None) -> JudgeDetector:
    """Open the detector that judges see faces through: the bundled one, a file, `"yunet"` or `"mtcnn"`."""
    return Mtcnn() if source == "mtcnn" else Detector(source)
