"""Decodes a video to the pictures that a player shows. Files and live streams all come through here."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, cast

import av
import numpy as np
from av.container import InputContainer

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.media.clip import Span
from auramask_rt.runtime.media.video.deinterlacing import deinterlaced
from auramask_rt.runtime.media.video.display import Display
from auramask_rt.runtime.media.video.reader import (
    check_frame_size,
    fraction,
    is_transport_stream,
    picture_stream,
    read_packets,
    reading,
)
from auramask_rt.runtime.media.video.writer import USUAL_RATE, ColourTags

# FFmpeg's own VP8 and VP9 decoders ignore a WebM's transparency, which browsers show.
DECODERS_WITH_ALPHA = {"vp8": "libvpx", "vp9": "libvpx-vp9"}


class Picture(NamedTuple):
    """One frame as a player shows it. Its time and duration are in units of the track's time base."""

    pixels: np.ndarray
    time: int
    duration: int
    colours: ColourTags


class Playback:
    """Plays an open video once through.

    Args:
        name: what errors call the video.
        low_delay: decode each frame as it arrives, and not several at once.
    """

    def __init__(self, container: InputContainer, name: str, *, low_delay: bool = False) -> None:
        self._container, self._name = container, name
        self._stream = picture_stream(container, name)
        self._decoder = _decoder_for(self._stream)
        self._decoder.thread_type = "SLICE" if low_delay else "AUTO"
        self.time_base, self.rate = fraction(self._stream.time_base), fraction(self._stream.guessed_rate, USUAL_RATE)

    def pictures(
        self, tracks: Sequence[av.AudioStream] = (), on_sound: Callable[[av.Packet], None] | None = None
    ) -> Iterator[Picture]:
        """Yield the pictures in order, and pass the packets of the sound `tracks` between them to `on_sound`."""
        following: int | None = None
        usual_duration = max(round(1 / self.rate / self.time_base), 1)
        # An AVI has no times of its own, only a place in the file for each frame.
        is_avi = self._container.format.name == "avi"
        with reading(self._name):
            display = Display(self._stream, self._name)
            for frame in deinterlaced(self._decode(tracks, on_sound)):
                stated = frame.dts if is_avi else frame.pts
                time, duration = (following or 0) if stated is None else stated, frame.duration or usual_duration
                following = time + duration
                yield Picture(display(frame), time, duration, ColourTags.of(frame))
        if following is None:
            raise AurartError(f"{self._name}: none of its frames can be decoded")

    def span(self, picture: Picture) -> Span:
        """Return when a picture is on screen, in seconds."""
        return Span(float(picture.time * self.time_base), float((picture.time + picture.duration) * self.time_base))

    def _decode(
        self, tracks: Sequence[av.AudioStream], on_sound: Callable[[av.Packet], None] | None
    ) -> Iterator[av.VideoFrame]:
        for packet in chain(read_packets(self._container, [self._stream, *tracks]), [None]):
            if packet is not None and packet.stream_index != self._stream.index:
                if on_sound:
                    on_sound(packet)
                continue
            try:
                frames = self._decoder.decode(packet)
            except av.InvalidDataError:
                # A transport stream may begin or end in the middle of a frame.
                if not is_transport_stream(self._container):
                    raise
                continue
            for frame in frames:
                check_frame_size(frame.width * frame.height, self._name)
                yield frame


def _decoder_for(stream: av.VideoStream) -> av.VideoCodecContext:
    has_alpha = any(key.lower() == "alpha_mode" and value == "1" for key, value in stream.metadata.items())
    if has_alpha and (name := DECODERS_WITH_ALPHA.get(stream.codec_context.codec.canonical_name)):
        return cast(av.VideoCodecContext, av.CodecContext.create(name, "r"))
    return stream.codec_context
