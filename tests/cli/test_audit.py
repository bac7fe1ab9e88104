import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image, ImageOps

from auramask_rt.evaluate.verification.copies import find_copies
from tests.helpers import aurart, public_data, write_recogniser


@pytest.fixture
def judge(tmp_path):
    """It matches a face only with the very same pixels."""
    path = write_recogniser(tmp_path / "judge.onnx")
    facts = json.loads(path.with_suffix(".json").read_text())
    path.with_suffix(".json").write_text(json.dumps(facts | {"threshold": 0.999999}))
    return ["--judge", path]


@pytest.fixture
def protected(photos):
    aurart("apply", photos, "--seed", 0, "--backend", "onnxruntime")
    return photos.with_name("photos-protected")


def test_protected_photos_pass_and_one_bare_copy_fails_by_name(photos, protected, judge):
    passed = aurart("audit", photos, protected, *judge)
    assert passed.exit_code == 0
    assert "judge (unseen)" in passed.stdout
    assert "Faces checked: 2. Faces that still match: 0" in passed.stdout
    assert photos.with_name("photos-audit.html").read_text().count("data:image/jpeg") == 4
    shutil.copy(photos / "trip" / "b.jpg", protected / "trip")
    failed = aurart("audit", photos, protected, *judge)
    assert failed.exit_code == 1
    assert "b.jpg: face 1 STILL MATCHES for judge" in failed.stdout


def test_a_real_judge_matches_a_look_alone_with_other_photos_of_that_person_only(photos, protector, tmp_path):
    for folder in ("others", "shared"):
        (tmp_path / folder).mkdir()
    ImageOps.mirror(Image.open(photos / "a.jpg")).save(tmp_path / "others" / "elsewhere.jpg")
    for source in (photos / "a.jpg", photos / "trip" / "b.jpg"):
        ImageOps.grayscale(Image.open(source)).save(tmp_path / "shared" / source.name)
    flags = ["--judge", public_data("models", "mfn_casia.onnx"), "--others", tmp_path / "others", "--json"]
    report = json.loads(aurart("audit", photos, tmp_path / "shared", *flags).stdout)
    first, second = (photo["faces"][0]["trials"] for photo in report["photos"])
    assert [each["mfn_casia"]["matches"] for each in first.values()] == [True] * 4
    assert second["Other photos, recompressed"] == {"mfn_casia": None}
    assert report["judges"][0]["trained_against"]


@pytest.mark.parametrize("fault", ["stray", "damaged", "cropped"])
def test_a_file_that_can_not_be_checked_is_no_pass(photos, protected, judge, fault):
    if fault == "stray":
        shutil.copy(photos / "a.jpg", protected / "<i>other.jpg")
    elif fault == "damaged":
        (protected / "a.jpg").write_text("no photo")
    else:
        Image.open(photos / "a.jpg").crop((0, 0, 512, 300)).save(protected / "a.jpg")
    result = aurart("audit", photos, protected, *judge)
    assert (result.exit_code, "Not checked" in result.stdout) == (1, True)
    assert "<i>" not in photos.with_name("photos-audit.html").read_text()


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
        (["x/a.jpg", "y/a.jpg"], ["a.jpg"], [None, None]),
    ],
)
def test_copies_are_paired_with_their_originals(originals, copies, expected):
    found = find_copies(list(map(Path, originals)), list(map(Path, copies)))
    assert [found.get(Path(each)) for each in originals] == [each and Path(each) for each in expected]
