"""Opens a file once, and tells by its content whether it is a photo, an animation or a video."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import BinaryIO

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.media.animation import Animation, is_animation
from auramask_rt.runtime.media.clip import Clip
from auramask_rt.runtime.media.headers import decoding, identify_image, why_unidentified
from auramask_rt.runtime.media.still import Still
from auramask_rt.runtime.media.video import CONVERTED_SUFFIXES, VIDEO_SUFFIXES, begins_as_video


@contextmanager
def open_media(source: Path | bytes, name: str | None = None, *, keep_dates: bool = False) -> Iterator[Still | Clip]:
    """Open a photo as a `Still`, or an animation or a video as a `Clip`. No pixels are decoded until they are used.

    Args:
        source: a file's path, or its content. Content is never written to the disk.
        name: what errors call the file; by default its path. The suffix only chooses between formats that begin
            alike, such as MP4 and MOV.
        keep_dates: whether a copy keeps the capture time.
    """
    name = name or ("the input" if isinstance(source, bytes) else str(source))
    with ExitStack() as stack:
        with decoding(name):
            file: BinaryIO = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
            media = _identify(stack.enter_context(file), name, keep_dates)
        yield media


def _identify(file: BinaryIO, name: str, keep_dates: bool) -> Still | Clip:
    if image := identify_image(file):
        return (Animation if is_animation(image) else Still)(image, file, name, keep_dates=keep_dates)
    file.seek(0)
    # A file that is neither is read as its name says, which gives the clearest error.
    if begins_as_video(file.read(1024)) or PurePath(name).suffix.lower() in VIDEO_SUFFIXES:
        from auramask_rt.runtime.media.video.video import Video  # importing PyAV would slow every photo's start

        return Video(file, name, keep_dates=keep_dates)
    raise AurartError(f"{name}: {why_unidentified(file)}")


def output_suffix(source: PurePath) -> str:
    """Return the suffix for the copy of a file of this name: its own, or ".mp4" for MTS, AVI, 3GP and their like."""
    return ".mp4" if source.suffix.lower() in CONVERTED_SUFFIXES else source.suffix
