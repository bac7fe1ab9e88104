"""Encodes frames, each at its own time."""

import io
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple, cast

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import VideoReformatter

from auramask_rt.runtime.media.clip import Target
from auramask_rt.runtime.media.colour_spaces import BT470BG, BT709, HLG, PQ, SMPTE170M, UNSPECIFIED
from auramask_rt.runtime.media.video.display import fitted

# Good enough to leave the protection as it was made. Without B-frames, MP4 states a variable rate's length exactly.
# On processors with AVX-512, x264 would else give another result for the same frames now and then.
H264 = "libx264", {"crf": "18", "preset": "veryfast", "bf": "0", "x264-params": "cpu-independent=1"}
VP9 = "libvpx-vp9", {"crf": "20", "b": "0", "deadline": "realtime", "cpu-used": "7", "row-mt": "1"}
LAYOUT, STUDIO_RANGE = "yuv420p", 1
USUAL_RATE = 30


class ColourTags(NamedTuple):
    """How a video says that its levels are to be read, as ITU-T H.273's code points."""

    matrix: int = BT709
    primaries: int = BT709
    transfer: int = BT709

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "ColourTags":
        """Return the tags for a copy of `frame`: its own, or BT.709's once HDR is tone-mapped."""
        return cls() if frame.color_trc in (PQ, HLG) else cls(frame.colorspace, frame.color_primaries, frame.color_trc)


@dataclass(frozen=True)
class VideoSettings:
    """What a `VideoWriter` must know before the first frame. The width and the height must be even."""

    width: int
    height: int
    time_base: Fraction
    """The seconds in one unit of the frames' times."""
    rate: Fraction
    """The nominal frames per second. The frames' own times decide."""
    colours: ColourTags = field(default_factory=ColourTags)


def _open_output(target: Target, muxer: str, options: dict[str, str]) -> OutputContainer:
    if isinstance(target, Path):
        return av.open(f"file:{target.absolute()}", "w", muxer, container_options=options)

    def read_back(*_: object) -> io.BytesIO:
        """To move the index to the front, FFmpeg opens its output again."""
        position = target.tell()
        target.seek(0)
        written = io.BytesIO(target.read())
        target.seek(position)
        return written

    return av.open(target, "w", muxer, container_options=options, io_open=read_back)


class VideoWriter:
    """Encodes RGB frames as 4:2:0 H.264, or as VP9 for WebM. Use it in a `with` block; a failure raises `OSError`.

    Args:
        muxer: FFmpeg's name for the format: "mp4", "mov", "matroska" or "webm".
    """

    def __init__(self, target: Target, muxer: str, settings: VideoSettings) -> None:
        # `bitexact` leaves out the library's name, the date and random identifiers.
        options = {"fflags": "+bitexact"} | ({"movflags": "+faststart"} if muxer in ("mp4", "mov") else {})
        self.container = _open_output(target, muxer, options)
        codec, quality = VP9 if muxer == "webm" else H264
        stream = self.container.add_stream(codec, settings.rate, quality | {"flags": "+bitexact"})
        self._stream = cast(av.VideoStream, stream)
        self._stream.time_base = self._time_base = settings.time_base
        # Players differ over a clip that names no matrix, and each will treat this one as it did the source.
        is_601 = settings.colours.matrix in (UNSPECIFIED, BT470BG, SMPTE170M)
        self._matrix = "ITU601" if is_601 else "ITU709"
        self._size = settings.width, settings.height
        encoder = self._stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = settings.width, settings.height, LAYOUT
        encoder.time_base, encoder.sample_aspect_ratio = settings.time_base, Fraction(1)
        encoder.colorspace, encoder.color_range = settings.colours.matrix if is_601 else BT709, STUDIO_RANGE
        encoder.color_primaries, encoder.color_trc = settings.colours.primaries, settings.colours.transfer
        encoder.thread_type = "AUTO"
        self._reformatter = VideoReformatter()
        self._durations: dict[int, int] = {}
        self._latest: int | None = None

    def write(self, image: np.ndarray, time: int, duration: int) -> None:
        """Encode a frame, with its time and duration in units of the time base. One of another size is fitted."""
        # A muxer demands that time advances.
        self._latest = time if self._latest is None else max(time, self._latest + 1)
        rgb = av.VideoFrame.from_numpy_buffer(fitted(image, *self._size), "rgb24")
        frame = self._reformatter.reformat(
            rgb, format=LAYOUT, dst_colorspace=self._matrix, dst_color_range=STUDIO_RANGE, threads=1
        )
        frame.pts, frame.time_base = self._latest, self._time_base
        self._durations[self._latest] = duration
        self._encode(frame)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._durations.pop(packet.pts or 0, 0)
            self.container.mux(packet)

    def __enter__(self) -> "VideoWriter":
        return self

    def __exit__(self, _kind: object, failure: BaseException | None, _trace: object) -> None:
        try:
            with self.container:
                if not failure:
                    self._encode(None)
        except av.FFmpegError as error:
            failure = failure or error
        # Only some of FFmpeg's errors are `OSError`s, which is what callers expect of a failed write.
        if isinstance(failure, av.FFmpegError):
            raise OSError(failure.errno, failure.strerror) from failure
