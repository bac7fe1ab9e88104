import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from auramask_rt import AurartError
from auramask_rt.evaluate.judges.loading import open_recogniser
from auramask_rt.evaluate.verification.copies import find_copies
from tests.helpers import aurart, write_recogniser
from tests.videos import panning, write_clip


@pytest.fixture
def judge():
    """Naming it keeps the command from downloading DeepFace's judges."""
    return ["--judge", "bundled"]


@pytest.fixture
def protected(photos):
    aurart("apply", photos, "--seed", 0, "--backend", "onnxruntime")
    return photos.with_name("photos-protected")


def test_protected_photos_pass_and_one_bare_copy_fails_by_name(photos, protected, judge):
    passed = aurart("audit", photos, protected, *judge)
    assert passed.exit_code == 0
    assert "The defense was fitted against the bundled judge" in passed.stdout
    assert "pass  a.jpg: 1 face, no match.\npass  trip/b.jpg: 1 face, no match.\n" in passed.stdout
    assert "Faces checked: 2. Faces that still match: 0" in passed.stdout
    assert photos.with_name("photos-audit.html").read_text().count("data:image/jpeg") == 4
    ImageOps.grayscale(Image.open(photos / "trip" / "b.jpg")).save(protected / "trip" / "b.jpg", quality=60)
    failed = aurart("audit", photos, protected, *judge)
    assert failed.exit_code == 1
    assert "FAIL  trip/b.jpg: face 1 STILL MATCHES for bundled" in failed.stdout


def test_a_look_alone_matches_other_photos_of_that_person_only(photos, judge, tmp_path):
    for folder in ("others", "shared"):
        (tmp_path / folder).mkdir()
    ImageOps.mirror(Image.open(photos / "a.jpg")).save(tmp_path / "others" / "elsewhere.jpg")
    for source in (photos / "a.jpg", photos / "trip" / "b.jpg"):
        ImageOps.grayscale(Image.open(source)).save(tmp_path / "shared" / source.name)
    flags = [*judge, "--others", tmp_path / "others", "--json"]
    report = json.loads(aurart("audit", photos, tmp_path / "shared", *flags).stdout)
    first, second = (photo["faces"][0]["trials"] for photo in report["photos"])
    assert [each["bundled"]["matches"] for each in first.values()] == [True] * 4
    assert second["Other photos, recompressed"] == {"bundled": None}
    assert report["judges"][0]["trained_against"]


@pytest.mark.parametrize("fault", ["stray", "damaged", "cropped", "no face"])
def test_a_file_that_can_not_be_checked_is_no_pass(photos, protected, judge, fault):
    if fault == "stray":
        shutil.copy(photos / "a.jpg", protected / "<i>other.jpg")
    elif fault == "no face":
        for folder in (photos, protected):
            Image.new("RGB", (80, 80), "teal").save(folder / "sea.png")
    elif fault == "damaged":
        (protected / "a.jpg").write_text("no photo")
    else:
        Image.open(photos / "a.jpg").crop((0, 0, 512, 300)).save(protected / "a.jpg")
    result = aurart("audit", photos, protected, *judge)
    assert (result.exit_code, "Not checked" in result.stdout) == (1, True)
    assert "<i>" not in photos.with_name("photos-audit.html").read_text()


def test_a_bare_face_fails_wherever_the_copy_has_it(astronaut, judge, tmp_path):
    wide = np.pad(astronaut[:240, 100:340], ((0, 0), (0, 300), (0, 0)))
    Image.fromarray(wide).save(tmp_path / "a.png")
    Image.fromarray(wide[:, ::-1]).save(tmp_path / "mirrored.png")
    result = aurart("audit", tmp_path / "a.png", tmp_path / "mirrored.png", *judge)
    assert (result.exit_code, "STILL MATCHES" in result.stdout) == (1, True)


def test_a_face_in_the_alpha_channel_is_seen_as_a_viewer_sees_it(photos, judge, tmp_path):
    grey = ImageOps.grayscale(Image.open(photos / "a.jpg"))
    for name, ink in {"original.png": 0, "copy.png": 20}.items():
        Image.merge("LA", [Image.new("L", grey.size, ink), ImageOps.invert(grey)]).save(tmp_path / name)
    result = aurart("audit", tmp_path / "original.png", tmp_path / "copy.png", *judge)
    assert (result.exit_code, "STILL MATCHES" in result.stdout) == (1, True)


@pytest.mark.parametrize(("name", "flags"), [("a.mp4", ["--interval", 0]), ("a.gif", [])])
def test_a_clip_fails_by_the_frames_in_which_a_face_matches(astronaut, judge, tmp_path, name, flags):
    def audited(copies):
        for folder, frames in {"originals": bare, "copies": copies}.items():
            (path := tmp_path / folder / name).parent.mkdir(exist_ok=True)
            if path.suffix == ".gif":
                first, *rest = map(Image.fromarray, frames)
                first.save(path, save_all=True, append_images=rest, duration=40)
            else:
                write_clip(path, frames, sound=None)
        return aurart("audit", tmp_path / "originals", tmp_path / "copies", *judge, *flags)

    bare = panning(astronaut, 5)
    covered = [np.full_like(frame, 30 * index) for index, frame in enumerate(bare)]
    assert f"pass  {name}: 1 face, no match in 5 checked frames" in audited(covered).stdout
    failed = audited([*covered[:3], bare[3], covered[4]])
    assert (failed.exit_code, "A face matches in 1 of 5 checked frames (20%)" in failed.stdout) == (1, True)


def test_deepfaces_judges_are_added_where_they_can_be_had(photos, tmp_path, monkeypatch):
    def without_downloads(name):
        if name == "ArcFace":
            raise AurartError("can't download ArcFace's weights")
        return open_recogniser(stand_in if name == "Facenet512" else name)

    def judges(result):
        return {judge["name"]: judge["trained_against"] for judge in json.loads(result.stdout)["judges"]}

    stand_in = write_recogniser(tmp_path / "Facenet512.onnx")
    facts = json.loads(stand_in.with_suffix(".json").read_text())
    stand_in.with_suffix(".json").write_text(json.dumps(facts | {"threshold": 0.7}))
    command = ["audit", photos / "a.jpg", shutil.copy(photos / "a.jpg", photos / "copy.jpg"), "--json"]
    # The command of the same name hides the module from `setattr`.
    module = sys.modules["auramask_rt.cli.audit"]
    monkeypatch.setattr(module, "open_recogniser", without_downloads)
    result = aurart(*command)
    assert judges(result) == {"bundled": True, "Facenet512": False}
    assert "Going on without the judge ArcFace" in result.stderr
    monkeypatch.setattr(module, "is_installed", lambda _: False)
    assert judges(aurart(*command)) == {"bundled": True}


def test_the_report_is_never_written_among_the_photos_to_share_or_over_another_file(photos, protected, judge, tmp_path):
    (tmp_path / "link").symlink_to(protected)
    for output in (protected / "r.html", protected / "new" / "r.html", tmp_path / "link" / "r.html"):
        assert "among the photos to share" in aurart("audit", photos, protected, *judge, "-o", output).stderr
    assert (
        "among the photos"
        in aurart("audit", photos / "a.jpg", protected / "a.jpg", *judge, "-o", protected / "r.html").stderr
    )
    (tmp_path / "mine.html").write_text("precious")
    assert "not an earlier report" in aurart("audit", photos, protected, *judge, "-o", tmp_path / "mine.html").stderr
    assert not list(protected.rglob("*.html"))


def test_auditing_imports_no_training_framework(photos, protected, judge):
    script = (
        "import sys; from auramask_rt.cli import main\n"
        "try: main()\n"
        "finally: print({'keras', 'tensorflow', 'jax', 'torch'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, "audit", photos, protected, *judge]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.endswith("set()\n")


@pytest.mark.parametrize(
    ("originals", "copies", "expected"),
    [
        (["a.jpg", "x/a.jpg", "y/x/a.jpg"], ["y/x/a.jpg", "a.jpg", "x/a.jpg"], ["a.jpg", "x/a.jpg", "y/x/a.jpg"]),
        (["a.jpg", "a.png"], ["a.png", "a.jpg"], ["a.jpg", "a.png"]),
        (
            ["x/a.jpg", "b.jpg"],
            ["a.jpg", "a_low_cloaked.png", "b_attacked.png"],
            ["a_low_cloaked.png", "b_attacked.png"],
        ),
        (["a.jpg", "a.MTS"], ["a.mp4", "a.jpg"], ["a.jpg", "a.mp4"]),
        (["a.avi", "a.mp4"], ["a.mp4", "a.avi.mp4"], ["a.avi.mp4", "a.mp4"]),
        (["x/a.jpg", "y/a.jpg"], ["a.jpg"], [None, None]),
    ],
)
def test_copies_are_paired_with_their_originals(originals, copies, expected):
    found = find_copies(list(map(Path, originals)), list(map(Path, copies)))
    assert [found.get(Path(each)) for each in originals] == [each and Path(each) for each in expected]
