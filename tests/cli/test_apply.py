import json
import subprocess
import sys
from collections import Counter

import pytest
from PIL import Image
from platformdirs import user_state_path

from auramask_rt import LOOKS
from auramask_rt.runtime.errors import StillMatchesError
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.runtime.results import FileResult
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


def test_other_settings_are_refused_until_overwrite_is_given(photos):
    aurart("apply", photos, "--look", "lark")
    refused = aurart("apply", photos)
    assert (refused.exit_code, "--overwrite" in refused.stdout, "in 0 of 2" in refused.stdout) == (1, True, True)
    assert "in 2 of 2" in aurart("apply", photos, "--overwrite").stdout


def test_a_photo_that_still_matches_is_listed_and_not_written(photos, tmp_path, monkeypatch):
    def withhold(_protector, source, target, **_):
        target.write_bytes(b"half")
        raise StillMatchesError(f"{source}: still matches")

    monkeypatch.setattr("auramask_rt.Protector.write", withhold)
    result = aurart("apply", photos / "a.jpg", "-o", tmp_path / "out")
    assert result.exit_code == 1
    assert f"even with more strength, so not written:\n  {photos / 'a.jpg'}\n" in result.stdout
    assert not list(tmp_path.glob("out/*"))
    assert json.loads(aurart("apply", photos, "--json").stdout)["summary"]["still_matches"] == 2


def test_a_clips_figures_are_reported_and_are_the_same_once_it_is_done(photos, monkeypatch):
    figures = {"frames": 75, "checked_frames": 8, "matching_frames": 2, "stretches_without_face": [[0.5, 2.25]]}

    def write(_protector, _source, target, **_):
        target.write_bytes(b"a clip")
        return FileResult(["a face"], **figures)

    monkeypatch.setattr("auramask_rt.Protector.write", write)
    first, again = (json.loads(aurart("apply", photos / "a.jpg", "--json").stdout)["files"][0] for _ in range(2))
    assert first.items() >= figures.items()
    assert again == first | {"already_done": True}
    printed = aurart("apply", photos / "a.jpg").stdout
    assert "still matches in 2 of 8 checked frames (25%)" in printed
    assert "from 0.50 to 2.25 s" in printed


def test_one_photos_copy_can_be_named(photos, tmp_path):
    assert aurart("apply", photos / "a.jpg", "-o", tmp_path / "out.JPEG").exit_code == 0
    assert Image.open(tmp_path / "out.JPEG").format == "JPEG"
    assert "keeps its format" in aurart("apply", photos / "a.jpg", "-o", tmp_path / "out.png").stderr
    assert "name a folder" in aurart("apply", photos, "-o", tmp_path / "all.jpg").stderr
    before = (photos / "a.jpg").read_bytes()
    assert aurart("apply", photos / "a.jpg", "-o", photos / "a.jpg", "--overwrite").exit_code == 1
    assert (photos / "a.jpg").read_bytes() == before
    assert {path.name for path in tmp_path.iterdir()} == {"photos", "out.JPEG"}


@pytest.mark.parametrize(
    ("loop", "output"), [("out", "out"), ("out", "out/new"), ("out/trip", "out"), ("out/a.jpg", "out")]
)
def test_a_loop_of_links_at_the_output_is_named(photos, tmp_path, loop, output):
    (tmp_path / loop).parent.mkdir(exist_ok=True)
    (tmp_path / loop).symlink_to(tmp_path / loop)
    result = aurart("apply", photos, "-o", tmp_path / output, "--overwrite")
    assert (result.exit_code, str(tmp_path / loop) in result.stderr) == (1, True)


@pytest.mark.parametrize(("fault", "cause"), [("damaged", "is damaged"), ("a folder", "can't be used")])
def test_a_bad_database_is_blamed_and_no_photo_is(photos, fault, cause):
    database = user_state_path("aurart", ensure_exists=True) / "outputs.sqlite"
    database.write_text("no database" * 20) if fault == "damaged" else database.mkdir()
    result = aurart("apply", photos)
    assert result.exit_code == 1
    assert f"{database}: the database of earlier outputs {cause}" in result.stderr
    assert "a.jpg" not in result.output


def test_control_characters_in_a_name_are_written_out(photos):
    name, shown = "x\x1b]0;title\x07\r\n\x9b\u202e", r"x\x1b]0;title\x07\r\n\x9b\u202e"
    (photos / f"{name}.jpg").write_text("no photo")
    (photos / f"{name}.txt").write_text("no photo")
    commands = [
        ["apply", photos, "-o", photos.with_name(name)],
        ["apply", photos, "--defense", name],
        ["audit", photos, photos.with_name(name), "-o", name],
    ]
    for command in commands:
        printed = aurart(*command).output
        assert shown in printed
        assert printed.replace("\n", "").isprintable()
