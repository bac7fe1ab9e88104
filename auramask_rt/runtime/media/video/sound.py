"""Carries a sound track into a copy: untouched where that is possible, and else decoded and encoded again."""

from contextlib import suppress
from fractions import Fraction
from typing import cast

import av
from av.container import OutputContainer

from auramask_rt.runtime.media.video.reader import fraction

# What phones and browsers play in an MP4. FFmpeg would also write PCM there.
MP4_CODECS = {"aac", "mp3", "ac3", "eac3", "alac", "flac", "opus"}
BITS_PER_CHANNEL = 96_000
USUAL_SAMPLE_RATE = 48_000
# Containers round their times, so sound that is within this many seconds of following on does follow on.
MAX_JITTER = 0.015


class CopiedSound:
    """Writes a track's packets to `output` as they are."""

    def __init__(self, track: av.AudioStream, output: OutputContainer) -> None:
        self._output, self.stream = output, output.add_stream_from_template(track)

    def write(self, packet: av.Packet | None) -> None:
        """Write the next packet. None ends the track."""
        if packet is not None:
            packet.stream = self.stream
            self._output.mux(packet)


class EncodedSound:
    """Writes what a player makes of a track's packets to `output`, as AAC or in WebM as Opus."""

    def __init__(self, track: av.AudioStream, output: OutputContainer) -> None:
        self._output, self._track = output, track
        codec = av.Codec("libopus" if output.format.name == "webm" else "aac", "w")
        rate, channels = track.codec_context.sample_rate, track.codec_context.layout.nb_channels
        self._rate = rate if rate in (codec.audio_rates or ()) else USUAL_SAMPLE_RATE
        self._layout = {1: "mono", 6: "5.1"}.get(channels, "stereo")
        options = {"flags": "+bitexact"}
        self.stream = cast(av.AudioStream, output.add_stream(codec.name, self._rate, options, layout=self._layout))
        encoder = self.stream.codec_context
        encoder.bit_rate = min(BITS_PER_CHANNEL, 4 * self._rate) * encoder.layout.nb_channels
        self._resampler, self._kind = av.AudioResampler(), ("", "", 0)
        self._position: int | None = None

    def write(self, packet: av.Packet | None) -> None:
        """Write the next packet's sound. None ends the track."""
        frames = []
        with suppress(av.InvalidDataError):  # a player passes over a damaged packet too
            frames = self._track.codec_context.decode(packet)
        for frame in frames:
            # A broadcast goes back and forth between stereo and surround sound.
            if (kind := (frame.format.name, frame.layout.name, frame.sample_rate)) != self._kind:
                self._encode(self._resampler.resample(None))
                self._resampler, self._kind = av.AudioResampler("fltp", self._layout, self._rate), kind
            frame.time_base = fraction(self._track.time_base)
            self._encode(self._resampler.resample(frame))
        if packet is None:
            self._encode(self._resampler.resample(None))
            self._output.mux(self.stream.encode(None))

    def _encode(self, frames: list[av.AudioFrame]) -> None:
        for frame in filter(None, frames):
            stated = (self._position or 0) if frame.time is None else round(frame.time * self._rate)
            if self._position is None or stated - self._position > MAX_JITTER * self._rate:
                self._position = stated
            elif self._position - stated > max(MAX_JITTER * self._rate, frame.samples):
                continue  # its time has passed
            frame.pts, frame.time_base = self._position, Fraction(1, self._rate)
            self._position += frame.samples
            self._output.mux(self.stream.encode(frame))


def add_sound(track: av.AudioStream, output: OutputContainer, *, is_trimmed: bool) -> CopiedSound | EncodedSound:
    """Add a track for `track`'s sound to `output`.

    Args:
        is_trimmed: whether the track holds sound that players skip, which a copy of its packets would publish.
    """
    sound = (EncodedSound if is_trimmed or not _can_be_copied(track, output) else CopiedSound)(track, output)
    sound.stream.disposition = track.disposition
    if track.language:
        sound.stream.metadata["language"] = track.language
    return sound


def _can_be_copied(track: av.AudioStream, output: OutputContainer) -> bool:
    codec, source = track.codec_context.codec, track.container.format.name
    if source in ("avi", "mpegts"):
        return False  # their packets are framed and timed in ways of their own
    return codec.canonical_name in MP4_CODECS if output.format.name == "mp4" else codec.name in output.supported_codecs
