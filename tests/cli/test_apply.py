import json
import subprocess
import sys
from collections import Counter

import pytest
from PIL import Image

from auramask_rt import LOOKS
from auramask_rt.runtime.media.photo import read_photo
from tests.helpers import aurart, difference


def test_a_folder_is_mirrored_beside_itself(photos, protector):
    (photos / "._a.jpg").write_bytes(b"resource fork")
    Image.open(photos / "a.jpg").save(photos / "Ünï 写真.PNG")
    result = aurart("apply", f"{photos}/", "--backend", "onnxruntime", "--seed", 0)
    output = photos.with_name("photos-protected")
    assert result.exit_code == 0
    assert "backend onnxruntime" in result.stderr
    assert "in 3 of 3 photos" in result.stdout
    assert {p.relative_to(output).as_posix() for p in output.rglob("*.*")} == {"a.jpg", "trip/b.jpg", "Ünï 写真.PNG"}
    expected = protector.protect(read_photo(photos / "a.jpg").pixels).image
    assert difference(Image.open(output / "Ünï 写真.PNG"), expected).max() == 0


def test_a_bad_file_fails_the_run_but_not_the_rest(photos, tmp_path):
    (photos / "0.jpg").write_text("no photo")
    (photos / "notes.txt").write_text("no photo")
    result = aurart("apply", photos, "-o", tmp_path / "out", "--json")
    report = json.loads(result.stdout)
    assert result.exit_code == 1
    assert +Counter(report["summary"]) == {"protected": 2, "not_a_photo": 1, "failed": 1}
    assert "0.jpg: not a photo" in report["files"][0]["error"]


@pytest.mark.parametrize("flags", [[], ["--allow-no-face"]])
def test_a_photo_with_no_face_is_listed_and_written_only_on_request(photos, tmp_path, flags):
    Image.new("RGB", (80, 80), "teal").save(photos / "sea.png")
    result = aurart("apply", photos, "-o", tmp_path / "out", *flags)
    assert result.exit_code == 0
    assert "sea.png" in result.stdout
    assert "2 of 3 photos" in result.stdout
    assert (tmp_path / "out" / "sea.png").exists() == bool(flags)


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--defense", "nope"], "nope: no such file"), (["--look", "nope"], "moon"), (["--detector", "x"], "x: no such")],
)
def test_a_wrong_option_stops_before_anything_is_written(photos, tmp_path, flags, message):
    result = aurart("apply", photos, "-o", tmp_path / "out", *flags)
    assert result.exit_code != 0
    assert message in result.stderr
    assert not (tmp_path / "out").exists()


def test_applying_imports_no_training_framework(photos):
    script = (
        "import sys; from auramask_rt.cli import main\n"
        "try: main()\n"
        "finally: print({'keras', 'tensorflow', 'jax', 'torch'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", script, "apply", photos], capture_output=True, text=True, check=True)
    assert result.stdout.endswith("set()\n")


def test_looks_lists_them_or_draws_a_sheet_that_replaces_nothing(photos, tmp_path):
    assert aurart("looks").stdout.split() == list(LOOKS)
    assert aurart("looks", photos / "a.jpg", "-o", tmp_path / "sheet.png").exit_code == 0
    assert Image.open(tmp_path / "sheet.png").size == (1974, 1336)
    assert "exists already" in aurart("looks", photos / "a.jpg", "-o", photos / "a.jpg").stderr
