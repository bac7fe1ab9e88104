"""Frames from a camera, from a stream, or from a file that is played in real time."""

import re
import time
from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.media.video.frames import Upright
from auramask_rt.runtime.media.video.reader import open_video, picture_stream, reading

TIMEOUT_SECONDS = 10


def read_frames(name: str, size: tuple[int, int]) -> Iterator[np.ndarray]:
    """Raw RGB frames. `name` is a camera's number or device, a URL or a file. A camera is asked for `size`."""
    if name.isdecimal() or name.startswith(("/dev/video", "/dev/v4l/")):
        yield from _from_camera(int(name) if name.isdecimal() else name, size)
    elif "://" in name:
        # A camera's address often holds its password, or a token.
        shown = re.sub(r"(?<=://).*@|\?.*", "", name)
        with reading(shown), av.open(name, timeout=TIMEOUT_SECONDS) as container:
            yield from _played(container, shown)
    else:
        with reading(name), Path(name).open("rb") as file, open_video(file, name) as container:
            yield from _played(container, name)


def _from_camera(device: int | str, size: tuple[int, int]) -> Iterator[np.ndarray]:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    camera = cv2.VideoCapture(device)
    try:
        if not camera.isOpened():
            raise AurartError(
                f"camera {device}: can't be opened. Plug it in, close other programs that use it, and check that you "
                "may use it (on Linux, the group video). Or name another, such as: aurart camera 1"
            )
        # Uncompressed, USB 2 carries only ten 720p frames a second.
        camera.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        camera.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
        camera.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
        while True:
            works, frame = camera.read()
            if not works:
                raise AurartError(f"camera {device}: stopped giving frames. Plug it in again, and run this again.")
            yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
    finally:
        camera.release()


def _played(container: InputContainer, name: str) -> Iterator[np.ndarray]:
    # A live stream sets its own pace, and what it buffered at the start would otherwise stay as a delay.
    is_stored = container.duration or container.format.name == "hls"
    upright, start = None, 0.0
    for frame in container.decode(picture_stream(container, name)):
        if upright is None:
            upright, start = Upright(frame), time.monotonic() - (frame.time or 0)
        picture = upright(frame)
        if is_stored:
            time.sleep(max(start + (frame.time or 0) - time.monotonic(), 0))
        yield picture
