"""The whole job as users call it, beside a loop that only applies pilgram2's Moon."""

import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pilgram2
import pytest
from PIL import Image

from auramask_rt import Protector
from auramask_rt.runtime.looks import FILTERS, load_look
from auramask_rt.runtime.photo import SAVE_OPTIONS, read_photo

SAMPLE = read_photo(Path(__file__).parent.parent / "runtime" / "samples" / "astronaut.jpg").pixels
PHOTOS = 20


def resized(width, height):
    """The sample, with a camera's grain so that it compresses like a photo."""
    picture = cv2.resize(SAMPLE[: 512 * height // width], (width, height), interpolation=cv2.INTER_CUBIC)
    return cv2.add(picture, np.random.default_rng(0).integers(0, 8, picture.shape, np.uint8))


@pytest.fixture(scope="module")
def album(tmp_path_factory):
    folder, picture = tmp_path_factory.mktemp("album"), resized(4000, 3000)
    for index in range(PHOTOS):
        Image.fromarray(np.roll(picture, 40 * index, axis=1)).save(folder / f"{index}.jpg", quality=92)
    return folder


def with_aurart(folder, output):
    subprocess.run(
        [sys.executable, "-m", "auramask_rt", "apply", folder, "-o", output], check=True, capture_output=True
    )


def with_pilgram(folder, output):
    output.mkdir()
    for path in folder.iterdir():
        pilgram2.moon(Image.open(path)).save(output / path.name, **SAVE_OPTIONS["JPEG"])


@pytest.mark.benchmark(group=f"{PHOTOS} photos of 12 MP")
@pytest.mark.parametrize("job", [with_aurart, with_pilgram])
def test_an_album(benchmark, album, tmp_path, monkeypatch, job):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    output = tmp_path / "out"
    benchmark.pedantic(job, (album, output), setup=lambda: shutil.rmtree(output, ignore_errors=True), rounds=3)
    assert len(list(output.iterdir())) == PHOTOS


@pytest.mark.parametrize("size", [(256, 256), (1280, 720), (4000, 3000)], ids=str)
@pytest.mark.parametrize("tool", ["aurart", "pilgram2"])
def test_a_picture_in_memory(benchmark, size, tool):
    benchmark.group, picture = f"one face in {size}", resized(*size)
    if tool == "aurart":
        assert benchmark(Protector().protect, picture).faces
    else:
        assert benchmark(pilgram2.moon, Image.fromarray(picture)).size == size


@pytest.mark.parametrize("look", ["moon", "nashville", "sutro"])
@pytest.mark.parametrize("tool", ["aurart", "pilgram2"])
def test_a_look_alone(benchmark, look, tool):
    benchmark.group, picture = f"{look} at 12 MP", resized(4000, 3000)
    call = (load_look(look), picture) if tool == "aurart" else (FILTERS[look], Image.fromarray(picture))
    assert np.shape(benchmark(*call)) == picture.shape
