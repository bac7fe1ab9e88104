import shutil
import struct
import subprocess
import sys
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from auramask_rt import AurartError, NoFaceError
from auramask_rt.runtime.live.sources import read_frames
from auramask_rt.runtime.media.colour_spaces import BT2020, HLG, PQ, ColourSpace
from auramask_rt.runtime.media.kinds import is_media
from auramask_rt.runtime.media.opening import open_media
from auramask_rt.runtime.media.video.display import VIDEO_GAMMA
from tests.helpers import SAMPLES, aurart, difference
from tests.images import cut_out, on_background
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
def test_odd_sizes_become_even_and_ten_bits_and_full_range_come_out_alike(astronaut, tmp_path, layout, size):
    frames = panning(astronaut, 3, size=size)
    pictures = read_clip(copied(write_clip(tmp_path / "a.mp4", frames, layout=layout)))[1]
    assert difference(pictures, np.array(frames)[:, : size[0] // 2 * 2, : size[1] // 2 * 2]).mean() < 4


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


@pytest.mark.parametrize(("transfer", "grey", "white"), [(HLG, 0.38, 0.75), (PQ, 0.38, 0.58)])
def test_hdr_puts_its_reference_grey_and_white_where_an_ordinary_picture_has_them(transfer, grey, white):
    signal = (np.array([[0, grey, white, 1]])[..., None].repeat(3, axis=2) * 65535).astype(np.uint16)
    assert ColourSpace.from_codes(BT2020, transfer).to_srgb(signal, VIDEO_GAMMA)[0, :, 1].tolist() == pytest.approx(
        [0, 108, 244, 255], abs=3
    )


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


def heard(path, **options):
    """The first track's codec, and its sound as mono at 8 kHz."""
    with av.open(str(path), container_options=options) as container:
        resampler = av.AudioResampler("flt", "mono", 8000)
        frames = [each for frame in [*container.decode(audio=0), None] for each in resampler.resample(frame)]
        return container.streams.audio[0].codec_context.name, np.hstack([frame.to_ndarray()[0] for frame in frames])


def pitch(samples):
    return np.abs(np.fft.rfft(samples, 8000)).argmax()


@pytest.mark.parametrize(
    ("made_as", "named", "sound"),
    [
        ("a.mov", "a.mp4", "pcm_alaw"),
        ("a.mov", "a.mp4", "pcm_s16be"),
        ("a.mts", "a.MTS", "ac3"),
        ("a.mts", "a.ts", "aac"),
        ("a.avi", "a.avi", "mp3"),
        ("a.avi", "a.AVI", "pcm_u8"),
        ("a.3gp", "a.3gp", "aac"),
    ],
)
def test_older_clips_and_their_sound_become_mp4_and_aac(astronaut, tmp_path, made_as, named, sound):
    content = write_clip(tmp_path / made_as, panning(astronaut, 16, size=(64, 64)), sound=sound).read_bytes()
    (tmp_path / named).write_bytes(content.replace(b"qt  ", b"mp42"))  # as cameras put PCM in an MP4
    assert is_media(tmp_path / named)
    copy = copied(tmp_path / named)
    assert copy.read_bytes()[4:12] == b"ftypisom"
    codec, samples = heard(copy)
    assert (codec, pitch(samples)) == ("aac", 382)
    assert len(samples) == pytest.approx(4000, abs=500)
    assert read_clip(copy)[0] == pytest.approx(np.arange(16) / 30, abs=0.07)


@pytest.mark.parametrize(("name", "sound"), [("a.mp4", "aac"), ("a.mov", "pcm_s16le"), ("a.mp4", "libopus")])
def test_sound_that_was_trimmed_off_is_not_in_the_copy(astronaut, tmp_path, name, sound):
    # Times below zero are written as an edit list.
    frames, times = panning(astronaut, 12, size=(64, 64)), list(range(-300, 420, 60))
    source = write_clip(tmp_path / name, frames, times=times, sound=sound)
    assert len(heard(source, ignore_editlist="1")[1]) > 8500
    assert len(heard(copied(source), ignore_editlist="1")[1]) == pytest.approx(4800, abs=400)
    assert difference(read_clip(copied(source))[1], frames[5:]).mean() < 6


def test_a_clip_that_changes_shape_is_fitted_whole_and_runs_on(astronaut, tmp_path):
    wide, tall = astronaut[:120, :240], astronaut[:240, 160:280]
    parts = [write_clip(tmp_path / "part.mts", [each] * 6).read_bytes() for each in (wide, tall)]
    (tmp_path / "a.mts").write_bytes(b"".join(parts))
    times, pictures = read_clip(copied(tmp_path / "a.mts"))
    assert np.diff(times) == pytest.approx([1 / 30] * 11, abs=0.001)
    expected = np.zeros_like(wide)
    expected[:, 90:150] = cv2.resize(tall, (60, 120), interpolation=cv2.INTER_AREA)
    assert difference(pictures, [wide] * 6 + [expected] * 6).mean() < 4


@pytest.mark.parametrize("name", ["a.mp4", "a.mts"])
def test_interlaced_frames_lose_their_combs_and_keep_their_times(astronaut, tmp_path, name):
    moments = [cv2.GaussianBlur(each, (0, 0), 1.5) for each in panning(astronaut, 10, step=8)]
    woven = np.array(moments[::2])
    woven[:, 1::2] = np.array(moments[1::2])[:, 1::2]

    def interlace(stream):
        stream.codec_context.options = {"crf": "10", "flags": "+ildct", "x264-params": "tff=1"}

    source = write_clip(tmp_path / name, woven, layout="yuv422p", sound=None, prepare=interlace)
    times, pictures = read_clip(copied(source))
    assert times == pytest.approx(np.arange(5) / 30, abs=0.001)
    combs = [np.abs(np.diff(np.array(each, int), 2, axis=1)).mean() for each in (pictures, read_clip(source)[1])]
    assert combs[0] < combs[1] / 8
    assert np.array_equal(list(read_frames(str(source), (0, 0))), [frame.pixels for frame in frames_of(source)])


def frames_of(path):
    with open_media(path) as clip:
        return list(clip.frames())


@pytest.mark.parametrize(("name", "codec", "layout"), [("a.mov", "png", "rgba"), ("a.webm", "libvpx-vp9", "yuva420p")])
def test_what_a_videos_transparency_hides_stays_hidden(astronaut, tmp_path, name, codec, layout):
    frames = [cut_out(frame) for frame in panning(astronaut, 2)]
    pixels = frames_of(write_clip(tmp_path / name, frames, codec=codec, layout=layout, sound=None))[0].pixels
    assert difference(pixels, on_background(frames[0], "white")).mean() < 4
