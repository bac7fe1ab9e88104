import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from auramask_rt import AurartError
from auramask_rt.runtime.media.opening import open_media, output_suffix
from tests.helpers import SAMPLES
from tests.videos import panning, write_clip


def test_a_photo_goes_from_bytes_to_bytes_as_from_path_to_path(tmp_path):
    for source, target in (
        ((SAMPLES / "astronaut.jpg").read_bytes(), memory := io.BytesIO()),
        (SAMPLES / "astronaut.jpg", tmp_path / "out"),
    ):
        with open_media(source) as still:
            still.write(still.pixels, target)
        assert still.suffix == ".jpg"
    assert memory.getvalue() == (tmp_path / "out").read_bytes()


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".gif"])
def test_a_clip_goes_from_bytes_to_bytes_as_from_path_to_path(astronaut, tmp_path, suffix):
    frames, source = panning(astronaut, 3), tmp_path / f"a{suffix}"
    if suffix == ".gif":
        first, *rest = map(Image.fromarray, frames)
        first.save(source, save_all=True, append_images=rest, duration=[100, 200, 100])
    else:
        write_clip(source, frames, times=[0, 60, 180])
    with open_media(source) as clip:
        clip.rewrite(lambda pictures: pictures, tmp_path / "out")
    given = []
    with open_media(source.read_bytes()) as clip:
        spans = clip.rewrite(lambda pictures: given.extend(pictures) or given, memory := io.BytesIO())
        shown = list(clip.frames())
    assert clip.suffix == suffix
    assert memory.getvalue() == (tmp_path / "out").read_bytes()
    assert [span.start for span in spans] == pytest.approx([0, 0.1, 0.3], abs=0.002)
    assert [frame.span for frame in shown] == spans
    assert np.array_equal([frame.pixels for frame in shown], given)


def test_errors_use_the_given_name():
    with pytest.raises(AurartError, match=r"^upload\.jpg: not a photo"), open_media(b"text", "upload.jpg"):
        pass


@pytest.mark.parametrize(("name", "suffix"), [("a.MTS", ".mp4"), ("a.avi", ".mp4"), ("a.MOV", ".MOV"), ("a", "")])
def test_only_older_containers_change_their_suffix(name, suffix):
    assert output_suffix(Path(name)) == suffix
