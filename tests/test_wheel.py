import os
import subprocess
import sys
import zipfile

from tests.helpers import ROOT


def test_the_wheel_builds_with_the_old_packaging_of_a_jetson(tmp_path):
    """Ubuntu 22.04's pip shows the build its own `packaging` 21.3, which has no `licenses`."""
    script = "import sys, hatchling.build as b; sys.modules['packaging.licenses'] = None; b.build_wheel(sys.argv[1])"
    subprocess.run([sys.executable, "-c", script, tmp_path], cwd=ROOT, check=True)
    assert len(list(tmp_path.glob("*.whl"))) == 1


def test_the_wheel_alone_protects_photos_and_carries_its_cards(photos, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    script = "import auramask_rt.cli as cli; print(cli.__file__); cli.main()"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    result = subprocess.run(
        [sys.executable, "-c", script, "apply", photos], cwd=photos, env=environment, capture_output=True, text=True
    )
    assert result.stdout.startswith(str(tmp_path / "site"))
    assert "in 2 of 2 photos" in result.stdout
    shipped = {path.name for path in (tmp_path / "site").rglob("*")}
    assert shipped >= {"face-et.md", "detector.md", "jetson.json", "py.typed"}
    assert shipped >= {
        "face-st.onnx",
        "face-base.onnx",
        "recogniser.gradient.onnx",
        "recogniser.md",
        "detector.proposals.onnx",
        "audit.html",
    }
