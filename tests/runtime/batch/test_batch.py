import shutil
from pathlib import Path

import pytest
from PIL import Image

from auramask_rt import AurartError, Batch, Protector


def run(protector, *inputs, output=None, **options):
    return {outcome.source.name: outcome for outcome in Batch(inputs, output).run(protector, **options)}


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_second_run_redoes_only_what_changed(protector, photos):
    run(protector, photos)
    Image.open(photos / "a.jpg").resize((400, 400)).save(photos / "a.jpg")
    outcomes = run(protector, photos)
    assert (outcomes["a.jpg"].already_done, outcomes["b.jpg"].already_done) == (False, True)
    assert Image.open(outcomes["a.jpg"].output).size == (400, 400)
    outcome = run(Protector(look="lark", backend="onnxruntime"), photos)["b.jpg"]
    assert (outcome.status, outcome.already_done) == ("protected", False)


def test_someone_elses_file_is_left_alone_and_not_called_protected(protector, photos, tmp_path):
    run(protector, photos, output=tmp_path / "out")
    shutil.copy(photos / "a.jpg", tmp_path / "out")
    assert run(protector, photos, output=tmp_path / "out")["a.jpg"].status == "failed"
    assert (tmp_path / "out" / "a.jpg").read_bytes() == (photos / "a.jpg").read_bytes()


def test_no_choice_of_output_replaces_an_original(protector, photos, tmp_path):
    before = contents(photos)
    (tmp_path / "link").symlink_to(photos)
    for output in (photos, tmp_path / "link", photos / "trip" / ".."):
        with pytest.raises(AurartError, match="must not be the input"):
            Batch([photos], output)
        assert run(protector, photos / "a.jpg", output=output)["a.jpg"].status == "failed"
    assert contents(photos) == before


def test_an_output_folder_inside_the_input_is_not_read(protector, photos):
    run(protector, photos, output=photos / "out")
    run(protector, photos, output=photos / "out")
    assert set(contents(photos / "out")) == {"a.jpg", "trip/b.jpg"}


def test_two_inputs_never_share_an_output(protector, photos, tmp_path):
    shutil.copy(photos / "trip" / "b.jpg", photos / "trip" / "A.JPG")
    outcomes = run(protector, photos / "a.jpg", photos / "trip" / "A.JPG", output=tmp_path / "out")
    assert [outcome.status for outcome in outcomes.values()] == ["protected", "failed"]


def test_a_look_only_copy_does_not_outlive_its_flag(protector, photos):
    Image.new("RGB", (80, 80), "teal").save(photos / "sea.png")
    written = run(protector, photos, allow_no_face=True)["sea.png"].output
    assert written.exists()
    assert run(protector, photos)["sea.png"].status == "no_face"
    assert not written.exists()


def test_a_full_disk_leaves_no_half_file(protector, photos, tmp_path, monkeypatch):
    def save_half(_photo, path):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("auramask_rt.runtime.media.still.save_photo", save_half)
    assert "No space left" in run(protector, photos, output=tmp_path / "out")["a.jpg"].error
    assert not contents(tmp_path / "out")


def test_an_output_is_never_taken_as_an_input_wherever_it_was_put(protector, photos, tmp_path):
    run(protector, photos, output=photos / "out")
    (photos / "out" / "a.jpg").rename(photos / "posted.jpg")
    outcomes = list(Batch([photos], tmp_path / "again").run(protector))
    assert [each.source.name for each in outcomes if each.status == "own_output"] == ["b.jpg", "posted.jpg"]
    assert set(contents(tmp_path / "again")) == {"a.jpg", "trip/b.jpg"}


def test_a_later_run_does_not_replace_the_copy_of_another_photo_of_that_name(protector, photos, tmp_path):
    first = run(protector, photos / "a.jpg", output=tmp_path / "out")["a.jpg"].output.read_bytes()
    shutil.copy(photos / "trip" / "b.jpg", photos / "trip" / "a.jpg")
    assert run(protector, photos / "trip" / "a.jpg", output=tmp_path / "out")["a.jpg"].status == "failed"
    assert (tmp_path / "out" / "a.jpg").read_bytes() == first


def test_moved_folders_are_still_done(protector, photos, tmp_path):
    run(protector, photos, output=tmp_path / "out")
    moved = photos.rename(tmp_path / "album"), (tmp_path / "out").rename(tmp_path / "to post")
    assert all(each.already_done for each in run(protector, moved[0], output=moved[1]).values())


def test_two_spellings_of_an_accent_never_share_an_output(protector, photos):
    for name in ("caf\u00e9.jpg", "cafe\u0301.jpg"):
        shutil.copy(photos / "a.jpg", photos / name)
    assert sorted(each.status for each in run(protector, photos).values()) == ["failed", *["protected"] * 3]


def test_a_run_that_dies_just_before_its_output_appears_can_be_run_again(protector, photos, monkeypatch):
    run(protector, photos)
    other = Protector(look="lark", backend="onnxruntime")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run(other, photos)
    assert {each.status for each in run(other, photos).values()} == {"protected"}
