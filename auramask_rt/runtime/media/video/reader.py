"""Opens a video, and reads its packets."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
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
# A sound encoder puts up to this many samples before the start, which players skip. More is sound that was cut.
MAX_PRIMING_SAMPLES = 2112
# In a transport stream, a step of more seconds than this is where two recordings were joined. FFmpeg's own value.
MAX_TIME_STEP = 10


@dataclass(frozen=True)
class Survey:
    """What reading a file through, without decoding it, tells."""

    frames: int
    trimmed_tracks: set[int]
    """The indices of the sound tracks that hold sound which players skip."""


@contextmanager
def reading(name: Path | str) -> Iterator[None]:
    """Turn FFmpeg's and the system's errors inside the block into one that names the video."""
    try:
        yield
    except (av.FFmpegError, OSError) as error:
        raise AurartError(f"{name}: can't be read as a video: {error.strerror}") from error


@contextmanager
def open_video(file: BinaryIO, name: Path | str) -> Iterator[InputContainer]:
    """Open a video from the start of `file`."""
    with reading(name):
        file.seek(0)
        container = av.open(file, "r", container_options={"format_whitelist": DEMUXERS})
    with container:
        yield container


def is_transport_stream(container: InputContainer) -> bool:
    """Tell whether a video is an MTS or its like. Those can be cut and joined anywhere, and state no length."""
    return container.format.name == "mpegts"


def picture_stream(container: InputContainer, name: Path | str) -> av.VideoStream:
    """Return the video track that a player shows: the default one, or else the largest."""
    stills = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
    streams = [each for each in container.streams.video if each.codec_context and not each.disposition & stills]
    if not streams:
        raise AurartError(f"{name}: has no video that can be decoded")
    stream = max(streams, key=lambda each: (bool(each.disposition & Disposition.default), _pixels(each)))
    check_frame_size(_pixels(stream), name)
    return stream


def sound_tracks(container: InputContainer) -> list[av.AudioStream]:
    """Return the sound tracks that can be decoded. An iPhone's spatial sound can't, but has an ordinary twin."""
    return [each for each in container.streams.audio if each.codec_context and each.codec_context.sample_rate]


def check_frame_size(pixels: int, name: Path | str) -> None:
    """Refuse frames of more pixels than 8K has."""
    if pixels > MAX_FRAME_PIXELS:
        raise AurartError(f"{name}: its frames are past the limit of 8K")


def read_packets(container: InputContainer, streams: list[av.stream.Stream]) -> Iterator[av.Packet]:
    """Yield the packets of `streams`. A transport stream's clock is made to start at zero and to run on at joins."""
    packets = (packet for packet in container.demux(*streams) if packet.size)
    if not is_transport_stream(container):
        yield from packets
        return
    start = Fraction(container.start_time or 0, av.time_base)
    shifts = {stream.index: -int(start / fraction(stream.time_base)) for stream in streams}
    latest: dict[int, tuple[int, int]] = {}
    for packet in packets:
        if packet.dts is not None and packet.pts is not None:
            index, time = packet.stream_index, packet.dts + shifts[packet.stream_index]
            before, step = latest.get(index, (time - (packet.duration or 1), 0))
            if not 0 < (time - before) * fraction(packet.time_base) <= MAX_TIME_STEP:
                shifts[index] += before + step - time
            packet.dts, packet.pts = packet.dts + shifts[index], packet.pts + shifts[index]
            latest[index] = packet.dts, packet.dts - before
        yield packet


def survey(file: BinaryIO, name: str) -> Survey:
    """Read a file through without decoding it, so that a cut one is refused before any long work."""
    with open_video(file, name) as container, reading(name):
        picture, frames, end, damaged = picture_stream(container, name), 0, 0.0, False
        rates = {track.index: track.codec_context.sample_rate for track in sound_tracks(container)}
        skipped: Counter[int] = Counter()
        for packet in container.demux():
            damaged |= packet.is_corrupt
            frames += packet.size > 0 and packet.stream_index == picture.index and not packet.is_discard
            if (time := packet.dts if packet.pts is None else packet.pts) is None:
                continue
            duration, unit = packet.duration or 0, packet.time_base.numerator / packet.time_base.denominator
            end = max(end, (time + duration) * unit)
            if packet.stream_index in rates:
                unheard = duration if packet.is_discard else min(max(-time, 0), duration)
                skipped[packet.stream_index] += round(unheard * unit * rates[packet.stream_index])
        stated = (container.duration or 0) / av.time_base
        is_cut = not is_transport_stream(container) and (damaged or end < stated - END_TOLERANCE)
    if is_cut or not frames:
        raise AurartError(f"{name}: is cut short or damaged: {end:.1f} s of {stated:.1f} s are there")
    return Survey(frames, {index for index, samples in skipped.items() if samples > MAX_PRIMING_SAMPLES})


def fraction(rational: Any, default: int = 1) -> Fraction:
    """Convert one of PyAV's ratios. Its releases differ in their type, and give an unknown one as None or as zero."""
    return Fraction(rational.numerator, rational.denominator) if rational else Fraction(default)


def _pixels(stream: av.VideoStream) -> int:
    return stream.codec_context.width * stream.codec_context.height
