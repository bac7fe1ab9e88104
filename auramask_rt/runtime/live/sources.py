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
from auramask_rt.runtime.media.video.playback import Playback
from auramask_rt.runtime.media.video.reader import open_video, reading

TIMEOUT_SECONDS = 10


def read_frames(name: str, size: tuple[int, int]) -> Iterator[np.ndarray]:
    """Return a source's unprotected RGB frames, as a viewer would show them.

    Call this on the main thread, where alone macOS lets a program ask for the camera. Any thread may then iterate.

    Args:
        name: a camera's number or device, a stream's URL, or a video file.
        size: the width and height to ask a camera for.
    """
    if name.isdecimal() or name.startswith(("/dev/video", "/dev/v4l/")):
        return _from_camera(_open_camera(int(name) if name.isdecimal() else name, size), name)
    return _from_stream(name) if "://" in name else _from_file(name)


def _open_camera(device: int | str, size: tuple[int, int]) -> cv2.VideoCapture:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    camera = cv2.VideoCapture(device)
    if not camera.isOpened():
        raise AurartError(
            f"camera {device}: can't be opened. Plug it in, close other programs that use it, and check that you "
            "may use it (on Linux, the group video; on macOS, allow it and run this again). "
            "Or name another, such as: aurart camera 1"
        )
    # Uncompressed, USB 2 carries only ten 720p frames a second. The format is set first because some sizes exist
    # only as MJPG, and again because DirectShow forgets it with each new size.
    mjpg = cv2.VideoWriter.fourcc(*"MJPG")
    camera.set(cv2.CAP_PROP_FOURCC, mjpg)
    camera.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
    camera.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
    camera.set(cv2.CAP_PROP_FOURCC, mjpg)
    return camera


def _from_camera(camera: cv2.VideoCapture, name: str) -> Iterator[np.ndarray]:
    try:
        while True:
            works, frame = camera.read()
            if not works:
                raise AurartError(f"camera {name}: stopped giving frames. Plug it in again, and run this again.")
            yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
    finally:
        camera.release()


def _from_stream(url: str) -> Iterator[np.ndarray]:
    # A camera's address often holds its password, or a token.
    shown = re.sub(r"(?<=://).*@|\?.*", "", url)
    with reading(shown), av.open(url, timeout=TIMEOUT_SECONDS) as container:
        yield from _played(container, shown)


def _from_file(name: str) -> Iterator[np.ndarray]:
    with reading(name), Path(name).open("rb") as file, open_video(file, name) as container:
        yield from _played(container, name)


def _played(container: InputContainer, name: str) -> Iterator[np.ndarray]:
    # A live stream sets its own pace, and what it buffered at the start would otherwise stay as a delay.
    is_stored = container.duration or container.format.name == "hls"
    playback, start = Playback(container, name, low_delay=True), None
    for picture in playback.pictures():
        due = playback.span(picture).start
        start = time.monotonic() - due if start is None else start
        if is_stored:
            time.sleep(max(start + due - time.monotonic(), 0))
        yield picture.pixels
