"""`aurart train`."""

from pathlib import Path
from typing import Any

import click

from auramask_rt.cli import options
from auramask_rt.cli.frameworks import prepare_training


@click.command()
@click.argument("recipe", required=False, type=options.FILE)
@click.option("--kind", type=click.Choice(["face", "frame"]), help="frame is the paper's kind.  [default: face]")
@click.option(
    "--arch",
    type=click.Choice(["unet", "vnet", "r2unet", "attention-unet", "resunet-a"]),
    help="The network.  [default: vnet]",
)
@click.option("--look", "looks", multiple=True, metavar="NAME", help="A look to train under, or 'any'. Repeatable.")
@click.option(
    "--data", multiple=True, metavar="DIR|NAME", help="A folder of portraits, or FDF, LFW or VGGFace2. Repeatable."
)
@click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="FILE|NAME",
    help=f"{options.RECOGNISER_HELP}  [default: ArcFace and VGG-Face]",
)
@click.option("--protection", type=click.Choice(["fe", "fea", "feat"]), help="The protection loss.  [default: feat]")
@click.option("--validation-share", type=float, help="The share of the photos to hold out, such as 0.1.  [default: 0]")
@click.option(
    "--precision", type=click.Choice(["float32", "mixed_float16", "mixed_bfloat16"]), help="[default: float32]"
)
@options.detector_source
@options.schedule_options
def train(recipe: Path | None, arch: str | None, output: Path, **overrides: Any) -> None:
    """Train a defense, from a JSON RECIPE, from flags, or from both (flags win)."""
    prepare_training()
    from auramask_rt.train.recipe import load_defense_recipe

    settings = load_defense_recipe(recipe, arch=arch and {"name": arch}, **overrides)
    from auramask_rt.train.defense import train_defense

    click.echo(f"Checkpoints, samples.png and TensorBoard's logs go to {output.with_suffix('.run')}", err=True)
    description = train_defense(settings, output)
    click.echo(f"Wrote {output} after {description.steps} steps. Next: aurart export {output}")
