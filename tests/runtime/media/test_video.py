import shutil
import struct
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from auramask_rt.runtime.media.video.frames import HLG, PQ, _tone_mapped

from auramask_rt import AurartError, NoFaceError
from auramask_rt.runtime.media.opening import open_media
from tests.helpers import SAMPLES, aurart, difference
from tests.videos import panning, read_clip, sound_of, write_clip

UNEVEN = [0, 20, 30, 90, 96, 150, 300, 318]
KINDS = {"mp4": {}, "MOV": {}, "mkv": {}, "webm": {"codec": "libvpx-vp9", "sound": "libopus"}}


def rewrite_video(source, target, change):
    with open_media(source) as clip:
        clip.rewrite(change, target)


def copied(source):
    target = source.with_stem("copy")
    rewrite_video(source, target, lambda frames: frames)
    return target


@pytest.mark.parametrize("suffix", KINDS)
def test_a_clip_keeps_its_sound_and_its_times_and_nothing_private(astronaut, protector, tmp_path, suffix):
    frames = panning(astronaut, len(UNEVEN))
    source = write_clip(tmp_path / f"клип: 1.{suffix}", frames, times=UNEVEN, **KINDS[suffix])
    assert "1 face in 1 of 1 file" in aurart("apply", source, "-o", tmp_path / "out", "--backend", "onnxruntime").stdout
    output = tmp_path / "out" / source.name
    times, pictures = read_clip(output)
    assert times == read_clip(source)[0]
    assert sound_of(output) == sound_of(source)
    for index, (frame, picture) in enumerate(zip(frames, pictures, strict=True)):
        changes = difference(picture, protector.look(frame))
        assert changes[85:150, 90 - 3 * index : 155 - 3 * index].mean() > 2 * changes[:, 200:].mean()
    assert b"PRIVATE" in source.read_bytes()
    assert not any(word in output.read_bytes() for word in (b"PRIVATE", b"48.8577", b"loci", b"aurart", b"auramask"))


@pytest.mark.parametrize(
    ("layout", "size"), [("yuv444p", (101, 133)), ("yuv420p10le", (100, 132)), ("yuvj420p", (96, 96))]
)
def test_odd_sizes_ten_bits_and_full_range_come_out_alike(astronaut, tmp_path, layout, size):
    frames = panning(astronaut, 3, size=size)
    pictures = read_clip(copied(write_clip(tmp_path / "a.mp4", frames, layout=layout)))[1]
    assert difference(pictures, frames).mean() < 4


@pytest.mark.parametrize(
    ("corners", "shown"),
    [
        ((0, 1, -1, 0), lambda stored: np.rot90(stored, -1)),
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, -1), lambda stored: stored[::-1, ::-1]),
        ((-1, 0, 0, 1), lambda stored: stored[:, ::-1]),
    ],
)
def test_a_phones_rotation_is_kept(astronaut, tmp_path, corners, shown):
    def matrix(a, b, c, d):
        return struct.pack(">9i", a << 16, b << 16, 0, c << 16, d << 16, 0, 0, 0, 1 << 30)

    frames = panning(astronaut, 3)
    source = write_clip(tmp_path / "a.mov", frames, sound=None)
    before, _, after = source.read_bytes().rpartition(matrix(1, 0, 0, 1))
    source.write_bytes(before + matrix(*corners) + after)
    assert difference(read_clip(copied(source))[1][0], shown(frames[0])).mean() < 4


def test_pixels_that_are_not_square_stay_so(astronaut, tmp_path):
    def stretch(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    for name in ("a.mp4", "a.mkv"):
        with av.open(str(copied(write_clip(tmp_path / name, panning(astronaut, 3), prepare=stretch)))) as container:
            assert float(container.streams.video[0].sample_aspect_ratio) == pytest.approx(4 / 3)


@pytest.mark.parametrize(("transfer", "grey", "white"), [(HLG, 0.38, 0.75), (PQ, 0.38, 0.58)])
def test_hdr_puts_its_reference_grey_and_white_where_an_ordinary_picture_has_them(transfer, grey, white):
    signal = (np.array([[0, grey, white, 1]])[..., None].repeat(3, axis=2) * 65535).astype(np.uint16)
    assert _tone_mapped(signal, transfer)[0, :, 1].tolist() == pytest.approx([0, 108, 244, 255], abs=3)


@pytest.mark.parametrize("kept", [0, 0.01, 0.6])
@pytest.mark.parametrize(("name", "options"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {})])
def test_a_cut_clip_is_refused_and_leaves_nothing(astronaut, protector, tmp_path, name, options, kept):
    source = write_clip(tmp_path / name, panning(astronaut, 12), times=list(range(0, 2400, 200)), **options)
    source.write_bytes(source.read_bytes()[: int(source.stat().st_size * kept)])
    with pytest.raises(AurartError, match=name):
        protector.protect_file(source, tmp_path / "out" / name)
    assert list(tmp_path.iterdir()) == [source]


def test_a_playlist_under_a_videos_name_is_not_followed(astronaut, protector, tmp_path):
    write_clip(tmp_path / "other.mp4", panning(astronaut, 2))
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(AurartError, match="can't be read as a video"):
        protector.protect_file(tmp_path / "a.mp4", tmp_path / "b.mp4")


def test_content_decides_and_not_the_name(astronaut, photos):
    write_clip(photos / "clip.mp4", panning(astronaut, 2)).rename(photos / "clip.jpg")
    shutil.copy(SAMPLES / "astronaut.jpg", photos / "photo.mp4")
    shutil.copy(SAMPLES / "astronaut.jpg", photos / "no extension")
    assert "in 5 of 5 files" in aurart("apply", photos).stdout
    assert len(read_clip(photos.with_name("photos-protected") / "clip.jpg")[1]) == 2


def test_a_clip_with_no_face_is_written_only_on_request(protector, tmp_path):
    source = write_clip(tmp_path / "a.mp4", [np.full((64, 64, 3), 90, np.uint8)] * 3)
    with pytest.raises(NoFaceError):
        protector.protect_file(source, tmp_path / "b.mp4")
    assert not (tmp_path / "b.mp4").exists()
    assert protector.protect_file(source, tmp_path / "b.mp4", allow_no_face=True) == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files with no name")
def test_a_kill_in_the_middle_of_a_file_leaves_nothing(tmp_path):
    script = (
        "import sys, time, pathlib; from auramask_rt.runtime.files import output_path\n"
        "with output_path(pathlib.Path(sys.argv[1])) as partial:\n"
        "    partial.write_bytes(b'half'); print(flush=True); time.sleep(60)"
    )
    with subprocess.Popen([sys.executable, "-c", script, tmp_path / "a.mp4"], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"\n"
        process.kill()
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_full_disk_is_a_failed_write(astronaut, tmp_path, name):
    with pytest.raises(OSError, match="No space left"):
        rewrite_video(write_clip(tmp_path / name, panning(astronaut, 3)), Path("/dev/full"), lambda frames: frames)
