"""`aurart recogniser`."""

from pathlib import Path
from typing import Any

import click

from auramask_rt.cli import options
from auramask_rt.cli.frameworks import prepare_training
from auramask_rt.cli.terminal import echo


@click.group()
def recogniser() -> None:
    """Train or export a face recogniser like the bundled one."""


@recogniser.command()
@click.argument("recipe", type=options.FILE)
@options.schedule_options
def train(recipe: Path, output: Path, **overrides: Any) -> None:
    """Train a recogniser to imitate the teachers in a JSON RECIPE."""
    prepare_training()
    from auramask_rt.train.recogniser.recipe import RecogniserRecipe
    from auramask_rt.train.settings import load_settings

    settings = load_settings(RecogniserRecipe, recipe, **overrides)
    from auramask_rt.train.recogniser.training import train_recogniser

    train_recogniser(settings, output)
    echo(f"Wrote {output}. Next: aurart recogniser export {output} --people FOLDER")


@recogniser.command()
@click.argument("model", type=options.FILE)
@click.option(
    "--people",
    required=True,
    type=options.FOLDER,
    help="One photo each of 100 or more people, to calibrate on.",
)
@options.onnx_output
def export(model: Path, people: Path, output: Path | None) -> None:
    """Turn a .keras recogniser into ONNX, for --target and --judge."""
    prepare_training()
    from auramask_rt.export.recogniser import export_recogniser
    from auramask_rt.runtime.faces.recogniser import gradient_path

    output = output or model.with_suffix(".onnx")
    threshold = export_recogniser(model, output, people)
    echo(f"Wrote {output}, which matches faces above a cosine of {threshold:g}, and {gradient_path(output)}.")
