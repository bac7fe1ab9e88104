"""An open video."""

from collections import deque
from collections.abc import Iterator
from itertools import chain
from pathlib import PurePath
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from auramask_rt.runtime.media.clip import Change, Clip, Frame, Span, Target
from auramask_rt.runtime.media.dates import video_capture_time
from auramask_rt.runtime.media.video import CONVERTED_SUFFIXES, MUXERS
from auramask_rt.runtime.media.video.playback import Playback
from auramask_rt.runtime.media.video.reader import open_video, sound_tracks, survey
from auramask_rt.runtime.media.video.sound import add_sound
from auramask_rt.runtime.media.video.writer import VideoSettings, VideoWriter
from auramask_rt.runtime.progress import tracked


class Video(Clip):
    """An open video, from `open_media`. Its frames are decoded as they are needed."""

    def __init__(self, file: BinaryIO, name: str, *, keep_dates: bool = False) -> None:
        self._file, self.name = file, name
        with open_video(file, name) as container:
            self._muxer = _muxer(container, PurePath(name).suffix.lower())
            self._metadata = video_capture_time(container.metadata) if keep_dates else {}
        self.suffix = ".mkv" if self._muxer == "matroska" else f".{self._muxer}"

    def frames(self) -> Iterator[Frame]:
        survey(self._file, self.name)
        with open_video(self._file, self.name) as container:
            playback = Playback(container, self.name)
            yield from (Frame(picture.pixels, playback.span(picture)) for picture in playback.pictures())

    def rewrite(self, change: Change, target: Target) -> list[Span]:
        surveyed, spans = survey(self._file, self.name), []
        with open_video(self._file, self.name) as container:
            playback, tracks = Playback(container, self.name), sound_tracks(container)
            # `change` reads ahead, so sound and times wait here until their pictures come out of it.
            packets: deque[av.Packet] = deque()
            times: deque[tuple[int, int]] = deque()
            pictures = playback.pictures(tracks, packets.append)
            first = next(pictures)
            height, width = first.pixels.shape[:2]
            settings = VideoSettings(width, height, playback.time_base, playback.rate, first.colours)

            def originals() -> Iterator[np.ndarray]:
                for picture in chain([first], pictures):
                    times.append((picture.time, picture.duration))
                    spans.append(playback.span(picture))
                    yield picture.pixels

            with VideoWriter(target, self._muxer, settings) as writer:
                writer.container.metadata.update(self._metadata)
                sounds = {
                    track.index: add_sound(track, writer.container, is_trimmed=track.index in surveyed.trimmed_tracks)
                    for track in tracks
                }

                def write_waiting_sound() -> None:
                    while packets:
                        packet = packets.popleft()
                        sounds[packet.stream_index].write(packet)

                for pixels in tracked(change(originals()), self.short_name, surveyed.frames):
                    writer.write(pixels, *times.popleft())
                    write_waiting_sound()
                write_waiting_sound()
                for sound in sounds.values():
                    sound.write(None)
        return spans


def _muxer(container: InputContainer, suffix: str) -> str:
    """Choose the copy's format by content. The suffix only tells apart the formats that share a reader."""
    if suffix in CONVERTED_SUFFIXES:
        return "mp4"
    named = MUXERS.get(suffix)
    if "matroska" in container.format.name:
        # Browsers record H.264 or PCM under the name .webm, which only Matroska may hold.
        sound = {track.codec_context.codec.canonical_name for track in sound_tracks(container)}
        return "webm" if named == "webm" and sound <= {"opus", "vorbis"} else "matroska"
    return "mov" if named == "mov" or container.metadata.get("major_brand", "").startswith("qt") else "mp4"
