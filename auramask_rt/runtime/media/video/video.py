"""A copy of a video with other pixels, and the same sound and timestamps."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.media.clip import Change, Clip, Frame, Span, Target
from auramask_rt.runtime.media.video import MUXERS
from auramask_rt.runtime.media.video.frames import Upright
from auramask_rt.runtime.media.video.reader import count_frames, fraction, open_video, picture_stream, reading
from auramask_rt.runtime.media.video.writer import USUAL_RATE, VideoSettings, VideoWriter
from auramask_rt.runtime.progress import tracked


class Video(Clip):
    """An open video, from `open_media`."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file, self.name = file, name
        with open_video(file, name) as container:
            self.suffix = {"matroska": ".mkv"}.get(muxer := _muxer(container, name), f".{muxer}")

    def frames(self) -> Iterator[Frame]:
        with open_video(self._file, self.name) as container:
            frames = _decode(container, picture_stream(container, self.name), [], deque(), self.name)
            for first in frames:
                upright = Upright(first)
                yield from (Frame(upright(frame), _span(frame, first)) for frame in chain([first], frames))

    def rewrite(self, change: Change, target: Target) -> list[Span]:
        source, spans = self.name, list[Span]()
        total = count_frames(self._file, source)
        with open_video(self._file, source) as container:
            stream = picture_stream(container, source)
            stream.codec_context.thread_type = "AUTO"
            # A track that FFmpeg has no codec for, such as an iPhone's spatial sound, stands beside an ordinary one.
            tracks = [each for each in container.streams.audio if each.codec_context]
            sound: deque[av.Packet] = deque()
            frames = _decode(container, stream, tracks, sound, source)
            if (first := next(frames, None)) is None:
                raise AurartError(f"{source}: none of its frames can be decoded")
            upright = Upright(first)
            settings = _settings(stream, first, upright)
            times: deque[tuple[int, int]] = deque()

            def pictures() -> Iterator[np.ndarray]:
                following = 0
                for frame in chain([first], frames):
                    time = following if frame.pts is None else frame.pts
                    times.append((time, frame.duration or round(1 / settings.rate / settings.time_base)))
                    following = sum(times[-1])
                    spans.append(_span(frame, first))
                    yield upright(frame)

            with VideoWriter(target, _muxer(container, source), settings) as writer:
                copies = {track.index: _copy_track(track, writer, source) for track in tracks}

                def pass_sound_on() -> None:
                    while sound:
                        packet = sound.popleft()
                        packet.stream = copies[packet.stream_index]
                        writer.container.mux(packet)

                for picture in tracked(change(pictures()), Path(source).name, total):
                    writer.write(picture, *times.popleft())
                    pass_sound_on()
                pass_sound_on()
        return spans


def _span(frame: av.VideoFrame, first: av.VideoFrame) -> Span:
    start = (frame.time or 0) - (first.time or 0)
    return Span(start, start + float(frame.duration * fraction(frame.time_base)))


def _decode(
    container: InputContainer, stream: av.VideoStream, tracks: list[av.AudioStream], sound: deque[av.Packet], name: str
) -> Iterator[av.VideoFrame]:
    with reading(name):
        for packet in container.demux(stream, *tracks):
            if packet.stream is stream:
                yield from stream.decode(packet)
            elif packet.size:
                sound.append(packet)


def _settings(stream: av.VideoStream, first: av.VideoFrame, upright: Upright) -> VideoSettings:
    aspect = fraction(stream.sample_aspect_ratio)
    rate = fraction(stream.guessed_rate, USUAL_RATE)
    settings = VideoSettings(
        upright.width, upright.height, fraction(stream.time_base), rate, 1 / aspect if upright.is_transposed else aspect
    )
    if upright.is_hdr:
        return settings
    return replace(settings, matrix=first.colorspace, primaries=first.color_primaries, transfer=first.color_trc)


def _muxer(container: InputContainer, source: str) -> str:
    """By content. The name only tells apart the formats that share a reader."""
    named = MUXERS.get(Path(source).suffix.lower())
    if "matroska" in container.format.name:
        # Browsers record H.264 or PCM under the name .webm, which only Matroska may hold.
        sound = {each.codec_context.codec.canonical_name for each in container.streams.audio if each.codec_context}
        return "webm" if named == "webm" and sound <= {"opus", "vorbis"} else "matroska"
    return "mov" if named == "mov" or container.metadata.get("major_brand", "").startswith("qt") else "mp4"


def _copy_track(track: av.AudioStream, writer: VideoWriter, source: str) -> av.AudioStream:
    try:
        copy = writer.container.add_stream_from_template(track)
    except ValueError as error:
        raise AurartError(f"{source}: its sound can't be kept: {error}") from error
    copy.disposition = track.disposition
    if track.language:
        copy.metadata["language"] = track.language
    return copy
