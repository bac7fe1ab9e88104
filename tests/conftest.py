import json
import os
import shutil

import pytest
from hypothesis import settings

from auramask_rt import Protector
from auramask_rt.runtime.media.photo import read_photo
from tests.helpers import SAMPLES, TINY_ARCH, aurart, write_recogniser

os.environ["KERAS_BACKEND"] = "tensorflow"
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Where the public data was given, a test that skips for lack of it has failed."""
    report = yield
    if report.skipped and os.environ.get("AURART_TEST_DATA") and "AURART_TEST_DATA" in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"skipped although the data was given: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def own_user_folders(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / "cache"))


@pytest.fixture(scope="session")
def astronaut():
    return read_photo(SAMPLES / "astronaut.jpg").pixels


@pytest.fixture(scope="session")
def protector():
    return Protector(backend="onnxruntime", seed=0)


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    (folder / "trip").mkdir(parents=True)
    shutil.copy(SAMPLES / "astronaut.jpg", folder / "a.jpg")
    shutil.copy(SAMPLES / "grace_hopper.jpg", folder / "trip" / "b.jpg")
    return folder


@pytest.fixture(scope="session")
def tiny_recipe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipe")
    targets = [str(write_recogniser(folder / f"target{seed}.onnx", seed)) for seed in range(2)]
    recipe = {"data": [str(SAMPLES)], "targets": targets, "arch": TINY_ARCH, "batch_size": 2, "steps": 6}
    (folder / "recipe.json").write_text(json.dumps(recipe | {"looks": ["nashville", "any"]}))
    return folder / "recipe.json"


@pytest.fixture(scope="session")
def trained(tiny_recipe):
    output = tiny_recipe.with_name("tiny.keras")
    assert aurart("train", tiny_recipe, "-o", output).exit_code == 0
    return output


@pytest.fixture(scope="session")
def face_recipe(tmp_path_factory):
    """For the default network, against the bundled recogniser."""
    path = tmp_path_factory.mktemp("face") / "recipe.json"
    arch = {"widths": [8, 8, 8, 8], "convolutions": [1, 1, 1, 1]}
    path.write_text(json.dumps({"data": [str(SAMPLES)], "arch": arch, "batch_size": 4, "steps": 3}))
    return path
