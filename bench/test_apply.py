"""The whole job as users call it, each beside its best alternative."""

import shutil
import subprocess
import sys
from itertools import cycle

import numpy as np
import pilgram2
import pytest
from PIL import ExifTags, Image

from auramask_rt import LOOKS, Live, Protector
from auramask_rt.runtime.looks import FILTERS, load_look
from auramask_rt.runtime.media.opening import open_media
from auramask_rt.runtime.media.photo import Photo
from auramask_rt.runtime.media.saving import JPEG_QUALITY, write_photo
from bench.inputs import ENVIRONMENT, apply, crowd, resized, swaying, write_album, write_clip
from tests.helpers import public_data
from tests.profiles import DISPLAY_P3, profile_named_srgb

PHOTOS, FRAMES = 20, 150
UNUSUAL_FILES = {
    "48MP.jpg": lambda path: write_photo(Photo(resized(8000, 6000), "JPEG"), path),
    "12MP.heic": lambda path: write_photo(Photo(resized(4032, 3024), "HEIF"), path),
    "100-faces.jpg": lambda path: write_photo(Photo(crowd(100), "JPEG"), path),
    "30-frames-4K.mp4": lambda path: write_clip(path, resized(3840, 2160), 30),
}


def afresh(benchmark, job, source, output, rounds=3):
    benchmark.pedantic(job, (source, output), setup=lambda: shutil.rmtree(output, ignore_errors=True), rounds=rounds)


@pytest.fixture(scope="module", params=["plain", "phone"])
def album(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param, numbered=False)
    if request.param == "plain":
        return write_album(folder, resized(4000, 3000), PHOTOS)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return write_album(
        folder, np.rot90(resized(4000, 3000)), PHOTOS, exif=exif, icc_profile=profile_named_srgb(DISPLAY_P3)
    )


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clip") / "clip.mp4", resized(1280, 720), FRAMES)


@pytest.fixture(scope="module")
def large():
    return resized(4000, 3000)


def apply_fast(source, output):
    return apply(source, output, "--effort", "fast")


def with_pilgram(folder, output):
    output.mkdir()
    for path in folder.iterdir():
        pilgram2.moon(Image.open(path)).save(output / path.name, quality=JPEG_QUALITY)


def with_deface(clip, output):
    if not shutil.which("deface"):
        pytest.skip("deface is not on the PATH")
    output.mkdir()
    subprocess.run(["deface", clip, "-o", output / clip.name], check=True, capture_output=True)


def importing_keras(*_):
    subprocess.run([sys.executable, "-c", "import keras"], env=ENVIRONMENT, check=True, capture_output=True)


@pytest.mark.parametrize("job", [apply, apply_fast, with_pilgram])
def test_an_album(benchmark, album, tmp_path, job):
    benchmark.group = f"{PHOTOS} {album.name} photos of 12 MP"
    afresh(benchmark, job, album, tmp_path / "out")
    assert len(list((tmp_path / "out").iterdir())) == PHOTOS


@pytest.mark.benchmark(group=f"{FRAMES} frames of 720p")
@pytest.mark.parametrize("job", [apply, with_deface])
def test_a_video(benchmark, clip, tmp_path, job):
    afresh(benchmark, job, clip, tmp_path / "out", rounds=1)
    assert (tmp_path / "out" / clip.name).stat().st_size


@pytest.mark.benchmark(group="a cold process")
@pytest.mark.parametrize("job", [apply, importing_keras])
def test_a_thumbnail(benchmark, tmp_path, job):
    afresh(benchmark, job, write_album(tmp_path / "in", resized(256, 256), 1), tmp_path / "out")
    assert (tmp_path / "out").exists() == (job is apply)


@pytest.mark.benchmark(group="one unusual file, through the command")
@pytest.mark.parametrize("name", UNUSUAL_FILES)
def test_an_unusual_file(benchmark, tmp_path, name):
    UNUSUAL_FILES[name](tmp_path / name)
    afresh(benchmark, apply, tmp_path / name, tmp_path / "out")
    assert (tmp_path / "out" / name).stat().st_size


def report_p99(benchmark, capsys):
    """pytest-benchmark's table has no such column."""
    if benchmark.stats:
        median, p99 = np.percentile(benchmark.stats.stats.data, [50, 99])
        benchmark.extra_info["p99"] = p99
        with capsys.disabled():
            print(f"\n{benchmark.name}: p99 is {1000 * p99:.1f} ms, {p99 / median:.2f} times the median")


@pytest.mark.benchmark(group="a live 720p frame", min_rounds=200)
@pytest.mark.parametrize("tool", ["normal", "fast", "pilgram2"])
def test_a_live_frame(benchmark, capsys, tool):
    frames = list(swaying(resized(1280, 720), 63))
    if tool == "pilgram2":
        assert benchmark(pilgram2.moon, Image.fromarray(frames[0])).size == (1280, 720)
    else:
        live, frames = Live(Protector(effort=tool)), cycle(frames)
        assert benchmark(lambda: live.protect(next(frames))).held is None
    report_p99(benchmark, capsys)


@pytest.mark.benchmark(group="the stage clip, live")
def test_the_stage_clip(benchmark, capsys):
    with open_media(public_data("videos", "short_hamilton_clip.mp4")) as clip:
        frames = [frame.pixels for frame in clip.frames()]
    # A held frame is not rendered, and for how many frames a hold lasts would depend on the processor.
    live, waiting = Live(Protector(), hold_seconds=0), iter(frames)
    assert benchmark.pedantic(lambda: live.protect(next(waiting)), rounds=len(frames)).faces
    report_p99(benchmark, capsys)


@pytest.mark.parametrize("size", [(256, 256), (4000, 3000), (8000, 6000)], ids=str)
@pytest.mark.parametrize("tool", ["aurart", "pilgram2"])
def test_a_picture_in_memory(benchmark, size, tool):
    benchmark.group, picture = f"one face in {size}", resized(*size)
    rounds = 50 if size[0] < 1000 else 3
    if tool == "aurart":
        assert benchmark.pedantic(Protector().protect, (picture,), rounds=rounds).faces
    else:
        assert benchmark.pedantic(pilgram2.moon, (Image.fromarray(picture),), rounds=rounds).size == size


@pytest.mark.parametrize("tool", ["aurart", "pilgram2"])
@pytest.mark.parametrize("look", LOOKS)
def test_a_look_alone(benchmark, large, look, tool):
    benchmark.group = f"{look} at 12 MP"
    job, picture = (load_look(look), large) if tool == "aurart" else (FILTERS[look], Image.fromarray(large))
    assert np.shape(benchmark.pedantic(job, (picture,), rounds=3 if tool == "aurart" else 1)) == large.shape
