"""Reads a video file."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import InputContainer
from av.stream import Disposition

from auramask_rt.runtime.errors import AurartError

MAX_FRAME_PIXELS = 8192 * 4320
# Left to guess, FFmpeg would also take a playlist, which names other files and addresses.
DEMUXERS = "mov,matroska,avi,mpegts"
# A whole file's packets end within this many seconds of the length that it states.
END_TOLERANCE = 0.5


@contextmanager
def reading(name: Path | str) -> Iterator[None]:
    try:
        yield
    except (av.FFmpegError, OSError) as error:
        raise AurartError(f"{name}: can't be read as a video: {error.strerror}") from error


@contextmanager
def open_video(file: BinaryIO, name: Path | str) -> Iterator[InputContainer]:
    with reading(name):
        file.seek(0)
        container = av.open(file, "r", container_options={"format_whitelist": DEMUXERS})
    with container:
        yield container


def picture_stream(container: InputContainer, name: Path | str) -> av.VideoStream:
    stills = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
    streams = [each for each in container.streams.video if each.codec_context and not each.disposition & stills]
    if not streams:
        raise AurartError(f"{name}: has no video that can be decoded")
    stream = max(streams, key=_pixels)
    if _pixels(stream) > MAX_FRAME_PIXELS:
        raise AurartError(f"{name}: its frames are past the limit of 8K")
    return stream


def _pixels(stream: av.VideoStream) -> int:
    return stream.codec_context.width * stream.codec_context.height


def count_frames(file: BinaryIO, name: str) -> int:
    """Reads the file through without decoding it, so that a cut one is refused before any long work."""
    with open_video(file, name) as container, reading(name):
        stream, frames, end, damaged = picture_stream(container, name), 0, 0.0, False
        for packet in container.demux():
            damaged |= packet.is_corrupt
            frames += packet.size > 0 and packet.stream_index == stream.index and not packet.is_discard
            if packet.pts is not None:
                end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        stated = (container.duration or 0) / av.time_base
    if damaged or not frames or end < stated - END_TOLERANCE:
        raise AurartError(f"{name}: is cut short or damaged: {end:.1f} s of {stated:.1f} s are there")
    return frames


def fraction(rational: Any, default: int = 1) -> Fraction:
    """PyAV's releases differ in the type of a ratio, and give one that is not known as None or as zero."""
    return Fraction(rational.numerator, rational.denominator) if rational else Fraction(default)
