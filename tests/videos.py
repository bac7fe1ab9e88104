"""Small clips, made as cameras and phones make them."""

from fractions import Fraction

import av
import numpy as np

TICKS = 600


def panning(picture, count, step=3, size=(200, 240)):
    """The sample's face drifts through the frames."""
    return [np.ascontiguousarray(picture[: size[0], 100 + step * index :][:, : size[1]]) for index in range(count)]


def write_clip(path, frames, *, times=None, codec="libx264", layout="yuv420p", sound="aac", prepare=None, **options):
    times = times or [20 * index for index in range(len(frames))]
    with av.open(str(path), "w", container_options=options) as container:
        container.metadata.update(location="+48.8577+002.2950/", title="PRIVATE")
        stream = container.add_stream(codec, 30, {"crf": "14"} if codec != "ffv1" else {})
        stream.metadata["title"] = "PRIVATE"
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *frames[0].shape[:2], layout
        encoder.time_base = Fraction(1, TICKS)
        track = container.add_stream(sound, 48000, layout="mono") if sound else None
        if prepare:
            prepare(stream)
        for picture, time in zip(frames, times, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame.pts, frame.time_base = time, Fraction(1, TICKS)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if track:
            tone = np.sin(np.arange(times[-1] * 48000 // TICKS) / 20, dtype=np.float32)[None]
            samples = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
            samples.sample_rate, samples.pts = 48000, 0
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
