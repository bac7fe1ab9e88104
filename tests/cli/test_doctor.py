import json
import sys
from importlib.metadata import requires

import pytest
from packaging.requirements import Requirement

from auramask_rt import Protector
from auramask_rt.runtime import installation
from tests.helpers import ROOT, aurart


def test_doctor_names_the_backend_that_apply_takes():
    report = json.loads(aurart("doctor", "--json").stdout)
    assert report["backend"] == Protector().backend.name
    assert {"name": "onnxruntime", "works": True, "detail": "runs face-et.onnx correctly"} in report["backends"]


def test_doctor_and_the_command_itself_give_the_fix_for_what_is_missing(monkeypatch):
    monkeypatch.setattr(installation, "is_installed", lambda module: module != "tf2onnx")
    fix = f'tf2onnx not installed; run: {sys.executable} -m pip install "auramask-rt[export]"'
    assert fix in aurart("doctor").stdout
    assert fix in aurart("export", "moon.keras").stderr


@pytest.mark.parametrize("others", [[], ["opencv-python"]])
def test_doctor_says_when_opencv_wheels_overwrite_each_other(monkeypatch, others):
    wheels = [installation.OPENCV_WHEEL, *others]
    monkeypatch.setattr(installation, "installed_versions", lambda: dict.fromkeys([*wheels, "openvino"], "1"))
    (finding,) = json.loads(aurart("doctor", "--json").stdout)["libraries"]
    assert finding["works"] == (not others)
    assert (f"pip uninstall {' '.join(wheels)}," in finding["detail"]) == bool(others)


def test_deepface_brings_no_second_opencv_wheel():
    def wheels(package):
        return {each.name for each in map(Requirement, requires(package)) if each.name.startswith("opencv")}

    assert wheels("deepface") == wheels("retina-face") == {installation.OPENCV_WHEEL}
    assert f'"{installation.OPENCV_WHEEL}>=' in (ROOT / "pyproject.toml").read_text()
