import json

import pytest
from PIL import Image

from tests.groups import COLLINS, HOPPER, decoded, is_covered, pair
from tests.helpers import aurart


@pytest.fixture
def album(tmp_path):
    (folder := tmp_path / "album").mkdir()
    Image.fromarray(pair()).save(folder / "both.png")
    (folder / "friend.jpg").write_bytes(HOPPER.read_bytes())
    return folder


def apply(album, *flags):
    return aurart("apply", album, "--backend", "onnxruntime", "--seed", 0, *flags)


def test_the_summary_and_the_json_say_what_was_done_to_each_face(album):
    flags = "--hide", COLLINS, "--leave", HOPPER
    printed = apply(album, *flags).stdout
    assert f"{album / 'both.png'}: hidden, left\n" in printed
    assert f"NOT protected:\n  {album / 'friend.jpg'}\n" in printed
    assert "Protected or hid 1 face in 1 of 2 photos" in printed
    both, friend = json.loads(apply(album, *flags, "--json").stdout)["files"]
    assert [(each["status"], each["already_done"]) for each in (both, friend)] == [("protected", True), ("left", True)]
    (hidden,) = (each for each in both["face_results"] if each["action"] == "hide")
    assert is_covered(decoded((album.with_name("album-protected") / "both.png").read_bytes()), hidden["box"])


@pytest.mark.parametrize("flags", [["--leave", COLLINS], ["--hide", HOPPER], ["--hide", COLLINS, "--keep-dates"]])
def test_a_copy_made_with_other_choices_is_not_finished(album, flags):
    assert apply(album / "both.png", "--hide", COLLINS).exit_code == 0
    result = apply(album / "both.png", *flags, "--json")
    assert (result.exit_code, json.loads(result.stdout)["files"][0]["status"]) == (1, "outdated")


def test_a_bad_reference_stops_before_anything_is_written(album):
    result = apply(album, "--hide", album / "both.png")
    assert result.exit_code == 1
    assert "both.png: a reference photo must show one face" in result.stderr
    assert not album.with_name("album-protected").exists()
