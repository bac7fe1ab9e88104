"""Ten times the photos, frames or faces. Peak memory is in each result's `extra_info`."""

import pytest

from auramask_rt import Protector
from bench.inputs import apply, crowd, resized, write_album, write_clip


@pytest.mark.benchmark(group="small photos")
@pytest.mark.parametrize("count", [200, 2000])
def test_photos(benchmark, tmp_path, count):
    album = write_album(tmp_path / "in", resized(256, 256), count)
    benchmark.extra_info["MB"] = benchmark.pedantic(apply, (album, tmp_path / "out"))
    assert len(list((tmp_path / "out").iterdir())) == count


@pytest.mark.benchmark(group="frames of 360p")
@pytest.mark.parametrize("count", [150, 1500])
def test_frames(benchmark, tmp_path, count):
    clip = write_clip(tmp_path / "clip.mp4", resized(640, 360), count)
    benchmark.extra_info["MB"] = benchmark.pedantic(apply, (clip, tmp_path / "out"))
    assert (tmp_path / "out" / clip.name).exists()


@pytest.mark.benchmark(group="faces in a crowd")
@pytest.mark.parametrize("count", [20, 200])
def test_faces(benchmark, count):
    assert len(benchmark.pedantic(Protector().protect, (crowd(count),), rounds=5).faces) >= count
