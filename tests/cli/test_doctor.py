import json
import sys

from auramask_rt import Protector
from auramask_rt.runtime import installation
from tests.helpers import aurart


def test_doctor_names_the_backend_that_apply_takes():
    report = json.loads(aurart("doctor", "--json").stdout)
    assert report["backend"] == Protector().backend.name
    assert {"name": "onnxruntime", "works": True, "detail": "runs face-et.onnx correctly"} in report["backends"]


def test_doctor_and_the_command_itself_give_the_fix_for_what_is_missing(monkeypatch):
    monkeypatch.setattr(installation, "is_installed", lambda module: module != "tf2onnx")
    fix = f'tf2onnx not installed; run: {sys.executable} -m pip install "auramask-rt[export]"'
    assert fix in aurart("doctor").stdout
    assert fix in aurart("export", "moon.keras").stderr
