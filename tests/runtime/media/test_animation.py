import struct
import time

import numpy as np
import pytest
from PIL import Image, ImageSequence

from auramask_rt import AurartError
from auramask_rt.runtime.media import animation
from auramask_rt.runtime.media.opening import open_media
from tests.helpers import difference
from tests.videos import panning

DURATIONS = [40, 200, 70, 100]


def save(frames, path, **options):
    first, *rest = (Image.fromarray(frame) for frame in frames)
    first.save(path, save_all=True, append_images=rest, **{"duration": DURATIONS} | options)
    return path


def shown(path):
    with Image.open(path) as image:
        frames = [(np.asarray(each.convert("RGBA")), each.info["duration"]) for each in ImageSequence.Iterator(image)]
    return [pixels for pixels, _ in frames], [duration for _, duration in frames]


@pytest.mark.parametrize("suffix", ["gif", "webp", "png", "avif"])
def test_every_frame_is_protected_and_keeps_its_time(protector, astronaut, tmp_path, suffix):
    source = save(panning(astronaut, 4, step=1), tmp_path / f"a.{suffix}", comment="PRIVATE", xmp=b"PRIVATE")
    protector.protect_file(source, tmp_path / f"b.{suffix}")
    frames, durations = shown(tmp_path / f"b.{suffix}")
    assert durations == DURATIONS
    assert b"PRIVATE" not in (tmp_path / f"b.{suffix}").read_bytes()
    for before, after in zip(shown(source)[0], frames, strict=True):
        changes = difference(after[..., :3], protector.look(np.ascontiguousarray(before[..., :3])))
        assert changes[85:150, 90:155].mean() > 2 * changes[:, 200:].mean()


@pytest.mark.parametrize(("suffix", "options"), [("gif", {"disposal": 2}), ("webp", {}), ("png", {})])
def test_holes_stay_where_they_were_and_loops_are_kept(protector, astronaut, tmp_path, suffix, options):
    frames = [np.dstack([frame, np.full(frame.shape[:2], 255, np.uint8)]) for frame in panning(astronaut, 4)]
    for index, frame in enumerate(frames):
        frame[:20, 40 * index : 40 * index + 20, 3] = 0
    protector.protect_file(save(frames, tmp_path / f"a.{suffix}", loop=3, **options), tmp_path / f"b.{suffix}")
    assert np.array_equal(np.array(shown(tmp_path / f"b.{suffix}")[0])[..., 3], np.array(frames)[..., 3])
    assert Image.open(tmp_path / f"b.{suffix}").info["loop"] == 3


def test_a_pngs_picture_outside_the_animation_is_left_behind(protector, astronaut, tmp_path):
    protector.protect_file(save(panning(astronaut, 5), tmp_path / "a.png", default_image=True), tmp_path / "b.png")
    assert shown(tmp_path / "b.png")[1] == DURATIONS


def test_an_animation_past_the_limit_is_refused(protector, astronaut, tmp_path, monkeypatch):
    monkeypatch.setattr(animation, "MAX_PIXELS", 100_000)
    with pytest.raises(AurartError, match=r"a\.gif: .*4 frames together are past the limit"):
        protector.protect_file(save(panning(astronaut, 4), tmp_path / "a.gif"), tmp_path / "b.gif")


def growing_gif(side):
    """The picture is one pixel, and the later frames claim to be larger."""
    frames = (
        b"!\xf9\x04\0\x02\0\0\0," + struct.pack("<4H", 0, 0, each, each) + b"\0\x02\x02D\x01\0"
        for each in (1, side, side)
    )
    return b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff" + b"".join(frames) + b";"


@pytest.mark.parametrize("side", [10_000, 16_000, 30_000])
def test_a_gif_that_grows_past_the_limit_is_refused_before_it_is_decoded(side):
    start = time.process_time()
    with pytest.raises(AurartError, match="past the limit"), open_media(growing_gif(side)) as clip:
        clip.frames()
    assert time.process_time() - start < 1
