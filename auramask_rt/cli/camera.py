"""`aurart camera`."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from auramask_rt.cli import options
from auramask_rt.cli.terminal import echo
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.live.meter import Meter
from auramask_rt.runtime.live.stream import Live
from auramask_rt.runtime.media.video import MUXERS
from auramask_rt.runtime.protector import Protector


def _new_video(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in MUXERS:
        raise click.BadParameter(f"{path} must end in one of {', '.join(sorted(MUXERS))}")
    if path and os.path.lexists(path):
        raise click.BadParameter(f"{path} exists already")
    return path


@click.command()
@click.argument("source", default="0")
@click.option("--record", type=options.PATH, callback=_new_video, metavar="FILE", help="Record, without sound.")
@click.option("--virtual-camera", is_flag=True, help="Offer the frames to other programs, for calls.")
@click.option("--virtual-device", metavar="NAME", help="Which virtual camera, such as /dev/video2.  [default: any]")
@click.option("--window/--no-window", default=None, help="Show a preview.  [default: if there is no other sink]")
@click.option("--size", default="1280x720", callback=options.size, metavar="WxH", help="The size to ask a camera for.")
@click.option("--seconds", type=click.FloatRange(0, min_open=True), help="Stop after this long.")
@click.option("--allow-no-face", is_flag=True, help="Pass frames in which no face is found, with the look alone.")
@options.look
@options.strength
@options.protector_options
def camera(
    source: str,
    record: Path | None,
    virtual_camera: bool,
    virtual_device: str | None,
    window: bool | None,
    size: tuple[int, int],
    seconds: float | None,
    allow_no_face: bool,
    **settings: Any,
) -> None:
    """Protect a live picture. Stop with Ctrl-C, or q in the window.

    SOURCE is a camera's number or device, a stream's URL, or a video file, which is played in real time. When a face
    is lost or anything fails, the last protected frame is held.
    """
    from auramask_rt.runtime.live import sinks
    from auramask_rt.runtime.live.sources import read_frames

    virtual_camera = virtual_camera or bool(virtual_device)
    meter, stop, failure = Meter(), threading.Event(), None
    with ExitStack() as stack:
        live = Live(stack.enter_context(Protector(**settings)), allow_no_face=allow_no_face)
        frames = stack.enter_context(closing(live.run(read_frames(source, size))))
        if (first := next(frames, None)) is None:
            raise AurartError("the source gave no frames")
        outputs = [stack.enter_context(sinks.virtual_camera(virtual_device, first))] if virtual_camera else []
        if window or (window is None and not record and not virtual_camera):
            outputs.append(stack.enter_context(sinks.window(lambda: f"aurart: {meter.status()}", stop.set)))
        stack.enter_context(_signals_set(stop))
        if record:
            outputs.append(stack.enter_context(sinks.recording(record, first)))
        status = stack.enter_context(tqdm(bar_format="{desc}", leave=False, disable=None))
        try:
            for frame in chain([first], frames):
                for output in outputs:
                    output(frame)
                meter.add(frame)
                status.set_description_str(meter.status(), refresh=False)
                status.update()
                if stop.is_set() or (seconds and frame.captured - first.captured >= seconds):
                    break
        except AurartError as error:
            failure = error  # what was recorded before the source broke is kept
    echo(f"Gave {meter.frames} frames; at the end {meter.speed()}" + (f". Wrote {record}" if record else ""))
    for reason, count in meter.held.items():
        echo(f"  {count} held: {reason}")
    if failure:
        raise failure


@contextmanager
def _signals_set(stop: threading.Event) -> Iterator[None]:
    """Ctrl-C is the usual way to end, so it must leave a whole recording."""
    names = [name for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    earlier = {name: signal.signal(getattr(signal, name), lambda *_: stop.set()) for name in names}
    try:
        yield
    finally:
        for name, handler in earlier.items():
            signal.signal(getattr(signal, name), handler)
