import os
import sys

import pytest

from auramask_rt.runtime.media.folders import find_files

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="making links needs a privilege")


@pytest.fixture
def album(tmp_path):
    for name in ("album/a.jpg", "album/trip/b.jpg", "album/.hidden/c.jpg", "elsewhere/d.jpg", "private.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path / "album"


def names(folder):
    return [path.relative_to(folder).as_posix() for path in find_files(folder)]


def test_a_linked_subfolder_is_followed(album):
    (album / "linked").symlink_to("../elsewhere")
    assert names(album) == ["a.jpg", "linked/d.jpg", "trip/b.jpg"]


def test_each_folder_is_read_once_and_under_its_real_name(album):
    links = {"0": "trip", "trip/back": "..", "one": "../elsewhere", "two": "../elsewhere", "one/home": "../album"}
    for name, target in links.items():
        (album / name).symlink_to(target)
    assert names(album) == ["a.jpg", "one/d.jpg", "trip/b.jpg"]


def test_links_that_lead_upwards_or_nowhere_are_listed_and_not_followed(album):
    for name, target in {"up": "..", "loop": "loop", "gone": "nothing"}.items():
        (album / name).symlink_to(target)
    assert names(album) == ["a.jpg", "gone", "loop", "trip/b.jpg", "up"]


def test_a_folder_that_cant_be_read_is_listed(album, monkeypatch):
    def iterdir(folder):
        if folder.name == "trip":
            raise PermissionError
        return (folder / name for name in os.listdir(folder))  # noqa: PTH208

    monkeypatch.setattr(type(album), "iterdir", iterdir)
    assert names(album) == ["a.jpg", "trip"]
