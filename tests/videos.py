"""Small clips, made as cameras and phones make them."""

import struct
from fractions import Fraction

import av
import cv2
import numpy as np

from tests.images import clap_box

TICKS = 600


def panning(picture, count, step=3, size=(200, 240)):
    """The sample's face drifts through the frames."""
    return [np.ascontiguousarray(picture[: size[0], 100 + step * index :][:, : size[1]]) for index in range(count)]


def write_clip(path, frames, *, times=None, codec="libx264", layout="yuv420p", sound="aac", prepare=None, **options):
    times = times or [20 * index for index in range(len(frames))]
    with av.open(str(path), "w", container_options=options) as container:
        container.metadata.update(location="+48.8577+002.2950/", title="PRIVATE")
        stream = container.add_stream(codec, 30, {"crf": "14"} if codec.startswith("lib") else {"qmax": "2"})
        stream.metadata["title"] = "PRIVATE"
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *frames[0].shape[:2], layout
        encoder.time_base = Fraction(1, 30 if path.suffix == ".avi" else TICKS)
        track = container.add_stream(sound, 48000, layout="mono") if sound else None
        if prepare:
            prepare(stream)
        for picture, time in zip(frames, times, strict=True):
            frame = av.VideoFrame.from_ndarray(
                np.ascontiguousarray(picture), "rgb24" if picture.shape[2] == 3 else "rgba"
            )
            frame.pts, frame.time_base = time, Fraction(1, TICKS)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if track:
            tone = np.sin(np.arange((times[-1] - min(times[0], 0)) * 48000 // TICKS) / 20, dtype=np.float32)[None]
            samples = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
            samples.sample_rate, samples.pts = 48000, min(times[0], 0) * 48000 // TICKS
            container.mux(track.encode(samples) + track.encode())
    return path


def read_clip(path):
    """Each frame's time, and its pixels."""
    with av.open(str(path)) as container:
        frames = [(round(frame.time, 4), frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]
    return [time for time, _ in frames], [pixels for _, pixels in frames]


def sound_of(path):
    with av.open(str(path)) as container:
        return [(round(frame.time, 2), frame.to_ndarray().tobytes()) for frame in container.decode(audio=0)]


def state_crop(path, shape, margins):
    """Give an H.264 MP4 or MOV, whose index is at its end, a clean aperture."""
    content, box = bytearray(path.read_bytes()), clap_box(shape, margins)
    at = content.rindex(b"moov")
    for kind in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        at = content.index(kind, at)
        (length,) = struct.unpack_from(">I", content, at - 4)
        struct.pack_into(">I", content, at - 4, length + len(box))
    path.write_bytes(content[: at - 4 + length] + box + content[at - 4 + length :])
    return path


def remuxed(source, target):
    with av.open(str(source)) as before, av.open(str(target), "w") as after:
        streams = [after.add_stream_from_template(stream) for stream in before.streams]
        for packet in (each for each in before.demux() if each.size):
            packet.stream = streams[packet.stream_index]
            after.mux(packet)
    return target


def played_by_opencv(path):
    """The frames from another build of FFmpeg than PyAV's."""
    capture, frames = cv2.VideoCapture(str(path)), []
    while (frame := capture.read()[1]) is not None:
        frames.append(frame[..., ::-1])
    return frames
