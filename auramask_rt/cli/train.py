"""`aurart train`."""

from pathlib import Path
from typing import Any

import click

from auramask_rt.cli import options
from auramask_rt.cli.frameworks import prepare_training


@click.command()
@click.argument("recipe", required=False, type=options.FILE)
@click.option("--kind", type=click.Choice(["face", "frame"]), help="frame is the paper's kind.  [default: face]")
@click.option("--arch", type=click.Choice(["vnet"]), help="The network.  [default: vnet]")
@click.option("--look", "looks", multiple=True, metavar="NAME", help="A look to train under, or 'any'. Repeatable.")
@click.option("--data", multiple=True, type=options.FOLDER, help="A folder of portraits. Repeatable.")
@click.option(
    "--target", "targets", multiple=True, type=options.FILE, help="An ONNX recogniser. Repeat for an ensemble."
)
@options.detector_source
@options.schedule_options
def train(recipe: Path | None, arch: str | None, output: Path, **overrides: Any) -> None:
    """Train a defense, from a JSON RECIPE, from flags, or from both (flags win)."""
    prepare_training()
    from auramask_rt.train.recipe import load_defense_recipe

    settings = load_defense_recipe(recipe, arch=arch and {"name": arch}, **overrides)
    from auramask_rt.train.defense import train_defense

    click.echo(f"Checkpoints and samples.png go to {output.with_suffix('.run')}", err=True)
    description = train_defense(settings, output)
    click.echo(f"Wrote {output} after {description.steps} steps. Next: aurart export {output}")
