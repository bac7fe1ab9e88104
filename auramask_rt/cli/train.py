"""`aurart train`."""

import sys
from pathlib import Path
from typing import Any, get_args

import click

from auramask_rt.cli import options
from auramask_rt.cli.frameworks import prepare_training
from auramask_rt.cli.terminal import echo
from auramask_rt.runtime.looks import LOOKS
from auramask_rt.train.names import ARCHITECTURES, ProtectionLoss, TrainingPrecision


@click.command()
@click.argument("recipe", required=False, type=options.FILE)
@click.option("--kind", type=click.Choice(["face", "frame"]), help="frame is the paper's kind.  [default: face]")
@click.option(
    "--arch",
    type=click.Choice(ARCHITECTURES),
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
    help=f"{options.RECOGNISER_HELP}  [default: bundled; for a frame defense, ArcFace and VGG-Face]",
)
@click.option(
    "--protection",
    type=click.Choice(get_args(ProtectionLoss)),
    help="One of the paper's protection losses.  [default: a margin; for a frame defense, feat]",
)
@click.option("--validation-share", type=float, help="The share of the photos to hold out, such as 0.1.  [default: 0]")
@click.option(
    "--precision",
    type=click.Choice(get_args(TrainingPrecision)),
    help="Of the defense's layers.  [default: float32]",
)
@options.detector_source
@options.schedule_options
@click.option("--sweep-look", "sweep_looks", multiple=True, metavar="NAME|all", help="Train a defense for each look.")
@click.option("--sweep-targets", multiple=True, metavar="A,B", help="Train a defense for each set of targets.")
@options.ray
def train(
    recipe: Path | None,
    arch: str | None,
    output: Path,
    sweep_looks: tuple[str, ...],
    sweep_targets: tuple[str, ...],
    ray: str | None,
    **overrides: Any,
) -> None:
    """Train a defense, from a JSON RECIPE or from flags.

    Flags win over the recipe. The --sweep options can be repeated, and with either of them -o names a folder.
    """
    prepare_training()
    from auramask_rt.train.recipe import load_defense_recipe
    from auramask_rt.train.sweep import plan_sweep

    overrides["arch"] = arch and {"name": arch}
    if sweep_looks or sweep_targets:
        looks, target_sets = LOOKS if "all" in sweep_looks else sweep_looks, [each.split(",") for each in sweep_targets]
        return _sweep(plan_sweep(recipe, looks, target_sets, output, overrides), ray)
    settings = load_defense_recipe(recipe, **overrides)
    if ray:
        return _sweep({output: settings}, ray)
    from auramask_rt.train.defense import train_defense

    echo(f"Checkpoints, samples.png and TensorBoard's logs go to {output.with_suffix('.run')}", err=True)
    trained = train_defense(settings, output)
    if trained.held_out:
        echo("On held-out photos: " + ", ".join(f"{name} {value:.3f}" for name, value in trained.held_out.items()))
    return echo(f"Wrote {output} after {trained.steps} steps. Next: aurart export {output}")


def _sweep(runs: Any, ray: str | None) -> None:
    from auramask_rt.train.sweep import run_sweep

    failed = False
    for output, error in run_sweep(runs, ray):
        echo(f"Failed {output}: {error}" if error else f"Wrote {output}", err=bool(error))
        failed |= bool(error)
    sys.exit(int(failed))
