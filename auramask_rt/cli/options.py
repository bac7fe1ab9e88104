"""Options that several commands share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from auramask_rt.export.hints import PIXEL_RANGES, Hints
from auramask_rt.runtime.backends import BACKENDS
from auramask_rt.runtime.looks import LOOKS, NO_LOOK
from auramask_rt.runtime.models.locations import DEFAULT_DEFENSE
from auramask_rt.runtime.options import DEFAULT_EFFORT, EFFORTS, MAX_STRENGTH

Command = Callable[..., Any]

PATH = click.Path(path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
FILE_OR_FOLDER = click.Path(exists=True, path_type=Path)
RECOGNISER_HELP = "bundled, an ONNX recogniser, or DeepFace's ArcFace, VGG-Face, Facenet or Facenet512. Repeatable."
LOOK = click.Choice([*LOOKS, NO_LOOK], case_sensitive=False)
STRENGTH = click.FloatRange(0, MAX_STRENGTH, min_open=True)

look = click.option(
    "--look", type=LOOK, metavar="NAME", help="One of `aurart looks`, or none.  [default: moon, or the defense's own]"
)
strength = click.option("--strength", default=1.0, type=STRENGTH, help="More protects better and shows more.")
ray = click.option("--ray", metavar="ADDRESS", help="Do the work on a Ray cluster, such as auto or HOST:6379.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
detector_source = click.option(
    "--detector",
    metavar="FILE|yunet",
    help="An ONNX face detector with YuNet's outputs, or 'yunet' to download YuNet.  [default: the bundled one]",
)


def ending(suffix: str) -> Callable[[click.Context, click.Parameter, Path | None], Path | None]:
    """Make an option callback that refuses a path with another suffix."""

    def check(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
        if path and path.suffix != suffix:
            raise click.BadParameter(f"{path} must end in {suffix}")
        return path

    return check


def size(_context: click.Context, _option: click.Parameter, text: str) -> tuple[int, int]:
    """Parse a size such as 1280x720 into its width and height."""
    if not (match := re.fullmatch(r"(\d{2,4})x(\d{2,4})", text.lower())):
        raise click.BadParameter(f"{text} is not a width and a height, such as 1280x720")
    return int(match[1]), int(match[2])


def output_file(suffix: str, explanation: str) -> Callable[[Command], Command]:
    """Declare `-o`, for a file whose name ends in `suffix`."""
    return click.option("-o", "--output", type=PATH, callback=ending(suffix), help=explanation)


onnx_output = output_file(".onnx", "The .onnx file to write.  [default: beside MODEL]")


def _together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


defense = click.option(
    "--defense", default=DEFAULT_DEFENSE, metavar="NAME|FILE", help="A bundled defense, or an exported one."
)

running_options = _together(
    click.option("--look-strength", default=1.0, type=click.FloatRange(0, 1), help="How much of the look to apply."),
    click.option(
        "--effort",
        default=DEFAULT_EFFORT,
        type=click.Choice(list(EFFORTS)),
        help="More takes longer and gives a cleaner face. fast is the network alone.",
    ),
    click.option(
        "--verify/--no-verify",
        default=True,
        help="Recognise each face again, and redo or withhold a photo that still matches.",
    ),
    click.option("--backend", default="auto", type=click.Choice(BACKENDS), help="auto is the fastest that works here."),
    detector_source,
    click.option(
        "--seed", type=click.IntRange(0), help="Makes a run repeatable.  [default: a fresh random key for each face]"
    ),
)
protector_options = _together(defense, running_options)


def judges(**settings: Any) -> Callable[[Command], Command]:
    """Declare `--judge`, with further `settings` for click."""
    return click.option("--judge", "judges", multiple=True, metavar="FILE|NAME", help=RECOGNISER_HELP, **settings)


def judge_detector(default: str | None) -> Callable[[Command], Command]:
    """Declare `--judge-detector`."""
    explanation = "The detector that the judges use." + ("" if default else "  [default: the bundled one]")
    return click.option("--judge-detector", default=default, metavar="FILE|yunet|mtcnn", help=explanation)


faces = click.option(
    "--faces",
    type=FOLDER,
    help="Photos of different people, to calibrate INT8 and to compare on.  [default: two bundled ones]",
)

hint_options = _together(
    click.option("--look", type=LOOK, metavar="NAME", help="Foreign models: the look imitated.  [default: found]"),
    click.option("--size", type=click.IntRange(32), help="Foreign models of no fixed size: the side.  [default: 224]"),
    click.option(
        "--eye-distance",
        type=click.FloatRange(8, 1000),
        help="Foreign models: pixels between the eyes in training.  [default: as in the paper]",
    ),
    click.option(
        "--pixel-range",
        default=Hints.pixel_range,
        type=click.Choice(list(PIXEL_RANGES)),
        help="Foreign models: 0 to 1, -1 to 1, or 0 to 255.",
    ),
)

schedule_options = _together(
    click.option("--steps", type=int, help="How many batches to train on."),
    click.option("--minutes", type=float, help="A time budget for the steps, counted across resumed runs."),
    click.option("--batch-size", type=int, help="Pictures in a batch."),
    click.option("--seed", type=int, help="Seeds the weights and the batches."),
    click.option("--data-parallel", is_flag=True, default=None, help="Split each batch over all devices (JAX only)."),
    click.option("-o", "--output", required=True, type=PATH, help="The .keras file to write. Run again to resume."),
)
