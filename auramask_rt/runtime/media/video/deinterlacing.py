"""Turns interlaced frames, whose odd and even rows were taken at different moments, into whole pictures."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby

import av
from av.filter import Graph


def deinterlaced(frames: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    """Yield one progressive frame for each of `frames`, with its time. Progressive video passes without delay."""
    for _, alike in groupby(frames, lambda frame: (frame.width, frame.height, frame.format.name)):
        for frame in alike:
            if frame.interlaced_frame:
                yield from _filtered(frame, alike)  # noqa: B031
            else:
                yield frame


def _filtered(first: av.VideoFrame, rest: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    graph = Graph()
    source = graph.add(
        "buffer",
        video_size=f"{first.width}x{first.height}",
        pix_fmt=first.format.name,
        time_base="1",
        colorspace=str(int(first.colorspace)),
        range=str(int(first.color_range)),
    )
    bwdif = graph.add("bwdif", mode="send_frame", deint="interlaced")
    graph.link_nodes(source, bwdif, graph.add("buffersink")).configure()
    # The filter answers one frame late, and changes the unit of time.
    times: deque[tuple[int | None, int]] = deque()
    for frame in chain([first], rest, [None]):
        if frame:
            times.append((frame.pts, frame.duration))
        graph.vpush(frame)
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                whole = graph.vpull()
                whole.pts, whole.duration = times.popleft()
                yield whole
