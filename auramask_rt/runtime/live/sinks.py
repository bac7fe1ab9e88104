"""Where live frames go. Each sink is a context that gives a function, which takes one frame."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

from PIL import Image

from auramask_rt.runtime.errors import AurartError, require_extra
from auramask_rt.runtime.files import output_path
from auramask_rt.runtime.live.stream import LiveFrame
from auramask_rt.runtime.media.video import MUXERS
from auramask_rt.runtime.media.video.display import even_size, fitted
from auramask_rt.runtime.media.video.writer import USUAL_RATE, VideoSettings, VideoWriter

Sink = Callable[[LiveFrame], None]

TICKS = 1000
NO_VIRTUAL_CAMERA = (
    "no virtual camera can be opened. On Linux, install v4l2loopback and run: sudo modprobe v4l2loopback "
    "exclusive_caps=1. On Windows and macOS, install OBS Studio, and start and stop its virtual camera once."
)


@contextmanager
def recording(path: Path, first: LiveFrame) -> Iterator[Sink]:
    """Record to a video file. Each frame stands at the time it was captured, so dropped ones don't speed it up."""
    settings = VideoSettings(*even_size(first.image), Fraction(1, TICKS), Fraction(USUAL_RATE))
    with output_path(path) as partial, VideoWriter(partial, MUXERS[path.suffix.lower()], settings) as writer:
        yield lambda frame: writer.write(
            frame.image, round((frame.captured - first.captured) * TICKS), TICKS // USUAL_RATE
        )


@contextmanager
def virtual_camera(device: str | None, first: LiveFrame) -> Iterator[Sink]:
    """Offer the frames to other programs as a camera of `first`'s size. With no `device`, take any that is free."""
    require_extra("camera", "pyvirtualcam")
    import pyvirtualcam

    # Its backends convert to formats that hold colour for pairs of pixels.
    width, height = even_size(first.image)
    try:
        camera = pyvirtualcam.Camera(width, height, USUAL_RATE, device=device)
    except RuntimeError as error:
        raise AurartError(f"{NO_VIRTUAL_CAMERA} ({' '.join(str(error).split())})") from error
    with camera:
        yield lambda frame: camera.send(fitted(frame.image, width, height))


@contextmanager
def window(title: Callable[[], str], on_close: Callable[[], None]) -> Iterator[Sink]:
    """Show the frames in a window, which calls `on_close` when it is closed or gets q or Escape."""
    try:
        import tkinter

        from PIL import ImageTk

        root = tkinter.Tk(className="aurart")
    except Exception as error:  # Tk's own error can't be named where Tk is missing
        raise AurartError(
            f"no window can be opened ({error}). It needs a display, and Tk (on Debian, python3-tk). "
            "Without them, use --record or --virtual-camera."
        ) from error
    root.protocol("WM_DELETE_WINDOW", on_close)
    for key in ("q", "<Escape>"):
        root.bind(key, lambda _: on_close())
    label = tkinter.Label(root, borderwidth=0)
    label.pack()
    on_screen: list[ImageTk.PhotoImage] = []  # Tk forgets a picture that Python lets go of

    def show(frame: LiveFrame) -> None:
        picture = Image.fromarray(frame.image)
        picture.thumbnail((root.winfo_screenwidth(), root.winfo_screenheight()), Image.Resampling.NEAREST)
        if not on_screen:
            on_screen.append(ImageTk.PhotoImage("RGB", picture.size, master=root))
            label.configure(image=on_screen[0])
        on_screen[0].paste(picture)
        root.title(title())
        root.update()

    try:
        yield show
    finally:
        on_screen.clear()
        root.destroy()
