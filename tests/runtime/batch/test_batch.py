import errno
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image
from platformdirs import user_state_path

from auramask_rt import AurartError, Batch, Protector
from auramask_rt.runtime.batch.jobs import plan
from auramask_rt.runtime.batch.manifest import Manifest
from auramask_rt.runtime.files import digest


def run(protector, *inputs, output=None, **options):
    return {outcome.source.name: outcome for outcome in Batch(inputs, output).run(protector, **options)}


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def statuses(outcomes):
    return {name: (outcome.status, outcome.already_done) for name, outcome in outcomes.items()}


def during_the_work(monkeypatch, action):
    """Do `action` once, after a file's name was checked and before its copy is published."""
    record = Manifest.record

    def act_and_record(*arguments):
        monkeypatch.setattr(Manifest, "record", record)
        action()
        record(*arguments)

    monkeypatch.setattr(Manifest, "record", act_and_record)


@pytest.fixture(scope="module")
def lark():
    return Protector(look="lark", backend="onnxruntime")


@pytest.fixture(params=["linux", "no nameless files", "no hard links"])
def any_disk(request, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    if request.param != "linux":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    if request.param == "no hard links":
        monkeypatch.setattr(os, "link", refuse)


def test_another_photo_at_the_same_path_replaces_the_copy_only_on_request(protector, photos):
    output = run(protector, photos)["a.jpg"].output
    first = output.read_bytes()
    Image.open(photos / "trip" / "b.jpg").resize((400, 470)).save(photos / "a.jpg")
    outcomes = run(protector, photos)
    assert statuses(outcomes) == {"a.jpg": ("failed", False), "b.jpg": ("protected", True)}
    assert "--overwrite" in outcomes["a.jpg"].error
    assert output.read_bytes() == first
    outcomes = run(protector, photos, overwrite=True)
    assert statuses(outcomes) == {"a.jpg": ("protected", False), "b.jpg": ("protected", True)}
    assert Image.open(output).size == (400, 470)


def test_other_settings_write_what_is_missing_and_replace_only_on_request(protector, lark, photos):
    first = run(lark, photos)
    first["a.jpg"].output.unlink()
    kept = first["b.jpg"].output.read_bytes()
    assert statuses(run(protector, photos)) == {"a.jpg": ("protected", False), "b.jpg": ("outdated", False)}
    assert first["b.jpg"].output.read_bytes() == kept
    assert statuses(run(protector, photos, overwrite=True))["b.jpg"] == ("protected", False)
    assert first["b.jpg"].output.read_bytes() != kept


def test_another_releases_copy_is_not_finished(protector, photos, monkeypatch):
    run(protector, photos / "a.jpg")
    monkeypatch.setattr("auramask_rt.runtime.batch.runner.version", lambda _: "99.0")
    assert run(protector, photos / "a.jpg")["a.jpg"].status == "outdated"


def test_the_database_of_release_0_2_still_knows_its_outputs(protector, photos, tmp_path):
    output = shutil.copy(photos / "trip" / "b.jpg", tmp_path / "old.jpg")
    with closing(sqlite3.connect(user_state_path("aurart", ensure_exists=True) / "outputs.sqlite")) as old, old:
        old.execute("CREATE TABLE outputs (place PRIMARY KEY, content, origin, faces)")
        origin = f"{digest(photos / 'a.jpg')} {protector.settings}"
        old.execute("INSERT INTO outputs VALUES (?, ?, ?, 1)", ["0" * 64, digest(output), origin])
    assert run(protector, output)["old.jpg"].status == "own_output"
    assert run(protector, photos / "a.jpg", output=output)["a.jpg"].status == "outdated"
    assert run(protector, photos / "a.jpg", output=output, overwrite=True)["a.jpg"].status == "protected"


@pytest.mark.usefixtures("any_disk")
@pytest.mark.parametrize("overwrite", [False, True])
def test_a_file_saved_at_the_output_during_the_work_is_kept(protector, lark, photos, tmp_path, monkeypatch, overwrite):
    (tmp_path / "out").mkdir()
    if overwrite:
        assert run(lark, photos / "a.jpg", output=tmp_path / "out")["a.jpg"].status == "protected"
    during_the_work(monkeypatch, lambda: (tmp_path / "out" / "a.jpg").write_text("precious"))
    assert run(protector, photos / "a.jpg", output=tmp_path / "out", overwrite=overwrite)["a.jpg"].status == "failed"
    assert contents(tmp_path / "out") == {"a.jpg": b"precious"}


@pytest.mark.usefixtures("any_disk")
def test_of_two_runs_at_once_the_first_to_finish_keeps_its_copy(lark, photos, tmp_path, monkeypatch):
    first = {}

    def other_run():
        run(lark, photos / "a.jpg", output=tmp_path / "out")
        first["a.jpg"] = (tmp_path / "out" / "a.jpg").read_bytes()

    during_the_work(monkeypatch, other_run)
    assert statuses(run(lark, photos / "a.jpg", output=tmp_path / "out")) == {"a.jpg": ("protected", True)}
    assert contents(tmp_path / "out") == first


def test_a_converted_clip_takes_a_longer_name_only_where_it_would_clash(tmp_path):
    (tmp_path / "in").mkdir()
    names = {"a.avi": "a.mp4", "b.MTS": "b.MTS.mp4", "b.MP4": "b.MP4", "c.3gp": "c.3gp.mp4", "c.avi": "c.avi.mp4"}
    for name in names:
        (tmp_path / "in" / name).touch()
    assert {job.source.name: job.output.name for job in plan([tmp_path / "in"], None)[1]} == names


def test_someone_elses_file_is_left_alone_and_not_called_protected(protector, photos, tmp_path):
    run(protector, photos, output=tmp_path / "out")
    shutil.copy(photos / "a.jpg", tmp_path / "out")
    assert run(protector, photos, output=tmp_path / "out", overwrite=True)["a.jpg"].status == "failed"
    assert (tmp_path / "out" / "a.jpg").read_bytes() == (photos / "a.jpg").read_bytes()


def test_no_choice_of_output_replaces_an_original(protector, photos, tmp_path):
    before = contents(photos)
    (tmp_path / "link").symlink_to(photos)
    for output in (photos, tmp_path / "link", photos / "trip" / ".."):
        with pytest.raises(AurartError, match="must not be the input"):
            Batch([photos], output)
        assert run(protector, photos / "a.jpg", output=output, overwrite=True)["a.jpg"].status == "failed"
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


def test_a_run_that_dies_just_before_its_output_appears_can_be_run_again(protector, lark, photos, monkeypatch):
    run(protector, photos)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run(lark, photos, overwrite=True)
    assert {each.status for each in run(lark, photos, overwrite=True).values()} == {"protected"}


def test_linked_subfolders_are_read_and_lead_to_no_harm(protector, photos, tmp_path):
    (photos / "trip").rename(tmp_path / "card")
    for name, target in {"trip": "card", "up": ".", "done": "out"}.items():
        (photos / name).symlink_to(tmp_path / target)
    (tmp_path / "out").mkdir()
    for _ in range(2):
        outcomes = {
            each.source.relative_to(photos).as_posix(): each
            for each in Batch([photos], tmp_path / "out").run(protector)
        }
    assert statuses(outcomes) == {
        "a.jpg": ("protected", True),
        "trip/b.jpg": ("protected", True),
        "done/a.jpg": ("own_output", False),
        "done/trip/b.jpg": ("own_output", False),
        "up": ("not_a_photo", False),
    }
    assert "is not followed" in outcomes["up"].error


def test_an_output_folder_that_links_back_to_the_originals_replaces_none(protector, photos, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "trip").symlink_to(photos / "trip")
    before = contents(photos)
    assert run(protector, photos, output=tmp_path / "out", overwrite=True)["b.jpg"].status == "failed"
    assert contents(photos) == before
