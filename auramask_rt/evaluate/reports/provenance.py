"""Records the models and libraries behind a report, so that its figures can be made again."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import onnxruntime

from auramask_rt.evaluate.judges.loading import JudgeDetector
from auramask_rt.evaluate.reports.report import ModelFile
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.recogniser import BUNDLED_RECOGNISER, Recogniser
from auramask_rt.runtime.files import digest
from auramask_rt.runtime.installation import installed_versions
from auramask_rt.runtime.protector import Protector


def model_file(role: str, path: Path) -> ModelFile:
    """Identify the model at `path` by its name and digest."""
    return ModelFile(role=role, name=path.name, sha256=digest(path))


def model_files(
    protectors: Sequence[Protector], judges: Sequence[Recogniser], judge_detector: JudgeDetector
) -> list[ModelFile]:
    """List each model file that an evaluation runs, once for each role that it has."""
    paths = {
        "defense": [protector.defense for protector in protectors],
        "verifier and fitter": [BUNDLED_RECOGNISER] if protectors else [],
        "detector": [path for protector in protectors for path in protector.detector.files],
        "judge": [judge.path for judge in judges],
        "judge detector": judge_detector.files if isinstance(judge_detector, Detector) else [],
    }
    return [model_file(role, path) for role, files in paths.items() for path in dict.fromkeys(files)]


def library_versions() -> dict[str, str]:
    """Return the versions of Python, of this package, and of the libraries that can change a figure."""
    others = {name: version(name) for name in ("numpy", "pillow", "pilgram2")}
    return installed_versions() | others | {"onnxruntime": onnxruntime.__version__}
