"""Pictures and clips for the benchmarks, made from the sample photo."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import psutil
from PIL import Image

from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.runtime.media.video.writer import VideoSettings, VideoWriter

SAMPLE = read_photo(Path(__file__).parent.parent / "runtime" / "samples" / "astronaut.jpg").pixels
# pip compiles what it installs. uv doesn't, so a process that can't cache its bytecode would be timed compiling it.
ENVIRONMENT = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}


def resized(width, height):
    """The sample, with a camera's grain so that it compresses like a photo."""
    picture = cv2.resize(SAMPLE[: 512 * height // width], (width, height), interpolation=cv2.INTER_CUBIC)
    return cv2.add(picture, np.random.default_rng(0).integers(0, 8, picture.shape, np.uint8))


def crowd(faces):
    return np.tile(cv2.resize(SAMPLE[30:200, 140:310], (128, 128), interpolation=cv2.INTER_AREA), (faces // 10, 10, 1))


def swaying(picture, count):
    return (np.roll(picture, round(40 * np.sin(index / 10)), axis=1) for index in range(count))


def write_album(folder, picture, count, **tags):
    folder.mkdir(exist_ok=True)
    for index in range(count):
        Image.fromarray(np.roll(picture, (index // 40, index % 40), (0, 1))).save(
            folder / f"{index}.jpg", quality=92, **tags
        )
    return folder


def write_clip(path, picture, count):
    with VideoWriter(path, "mp4", VideoSettings(*picture.shape[1::-1], Fraction(1, 30), Fraction(30))) as writer:
        for index, frame in enumerate(swaying(picture, count)):
            writer.write(frame, index, 1)
    return path


def apply(source, output, *options):
    """Runs the command as a user does, and returns its peak memory in MB."""
    command = [sys.executable, "-m", "auramask_rt", "apply", source, "-o", output, *options]
    environment = ENVIRONMENT | {"XDG_STATE_HOME": str(output.with_name("state"))}
    process = psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        # The kernel's own peak would include this process's, from before the fork.
        with suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    assert process.returncode == 0
    return peak >> 20
