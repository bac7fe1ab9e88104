"""`aurart bench`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from auramask_rt.cli import options
from auramask_rt.cli.frameworks import use_keras
from auramask_rt.cli.terminal import echo, printable
from auramask_rt.export.hints import Hints
from auramask_rt.runtime.files import atomic_path
from auramask_rt.runtime.installation import KERAS_BACKENDS, require_job


@click.command()
@click.argument("model")
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    metavar="DIR",
    help="For bench.json and bench.png.  [default: NAME-bench, here]",
)
@click.option(
    "--batch",
    "batches",
    multiple=True,
    type=click.IntRange(1),
    help="A batch size. Repeatable.  [default: 1 and 4, or 64 on a GPU]",
)
@click.option("--seconds", default=3.0, type=click.FloatRange(0), help="How long to time each row.")
@click.option(
    "--keras-backend",
    "keras_backends",
    multiple=True,
    type=click.Choice(KERAS_BACKENDS),
    help="What to run Keras on. Repeatable.  [default: all that are installed]",
)
@options.faces
@options.hint_options
@options.as_json
def bench(
    model: str,
    output: Path | None,
    batches: tuple[int, ...],
    seconds: float,
    keras_backends: tuple[str, ...],
    faces: Path | None,
    as_json: bool,
    **hints: Any,
) -> None:
    """Time a defense in Keras and on every backend here.

    MODEL is a Keras or ONNX file, a bundled defense, or hf://OWNER/REPO. The network is timed alone at each
    precision, and then the whole path from a 720p or 1080p frame to a protected frame.
    """
    require_job("bench")
    use_keras("tensorflow")
    from auramask_rt.bench.report import draw_plot, table
    from auramask_rt.bench.suite import run_benchmark
    from auramask_rt.export.sources import locate

    path, folder = locate(model), output or Path(f"{Path(model).stem}-bench")
    report = run_benchmark(path, batches, seconds, faces=faces, hints=Hints(**hints), keras_backends=keras_backends)
    text = json.dumps(asdict(report), indent=2)
    echo(text if as_json else table(report))
    with atomic_path(folder / "bench.json") as partial:
        partial.write_text(text)
    draw_plot(report, folder / "bench.png")
    echo(f"Wrote bench.json and bench.png in {printable(folder)}", err=True)
