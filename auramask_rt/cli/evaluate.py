"""`aurart evaluate`."""

import json
from contextlib import ExitStack
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Any

import click

from auramask_rt.cli import options
from auramask_rt.evaluate import verification
from auramask_rt.evaluate.conditions import CONDITIONS
from auramask_rt.evaluate.pairs import read_pairs, with_groups
from auramask_rt.evaluate.perceptual import PerceptualDistance
from auramask_rt.evaluate.recogniser import Recogniser
from auramask_rt.evaluate.tables import verification_tables
from auramask_rt.runtime.detector import Detector
from auramask_rt.runtime.errors import require_extra
from auramask_rt.runtime.looks import LOOKS
from auramask_rt.runtime.protector import Protector

ALL = "all"


@click.command()
@click.argument("pairs", type=click.Path(exists=True, path_type=Path))
@options.judge_options
@click.option(
    "--photos", type=options.FOLDER, help="The folder with a folder for each person.  [default: that of PAIRS]"
)
@click.option(
    "--look",
    "looks",
    multiple=True,
    type=click.Choice([*LOOKS, ALL], case_sensitive=False),
    metavar="NAME|all",
    help="A look to measure under. Repeatable.",
)
@click.option("--strength", "strengths", multiple=True, type=options.STRENGTH, help="Repeatable.  [default: 1]")
@click.option(
    "--condition",
    "conditions",
    multiple=True,
    type=click.Choice([*CONDITIONS, ALL]),
    help="Also measure a 40 px face, or after the protected photo is altered. Repeatable.",
)
@click.option("--groups", type=options.FILE, help="A CSV file of people and their groups, to give recall for each.")
@click.option("--group-by", multiple=True, metavar="COLUMN", help="A column of that file. Repeatable.  [default: all]")
@click.option("--baselines/--no-baselines", default=True, help="Rows for clean photos and for each look alone.")
@click.option("--perceptual", is_flag=True, help="Add a learned perceptual distance. Downloads a ResNet-18 once.")
@click.option("--plot", type=options.PATH, callback=options.ending(".png"), help="Plot protection against face SSIM.")
@options.protector_options
@options.as_json
def evaluate(
    pairs: Path,
    judges: tuple[Path, ...],
    judge_detector: str,
    photos: Path | None,
    looks: tuple[str, ...],
    strengths: tuple[float, ...],
    conditions: tuple[str, ...],
    groups: Path | None,
    group_by: tuple[str, ...],
    baselines: bool,
    perceptual: bool,
    plot: Path | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Measure a defense: protect as apply does, save as JPEG 75, detect afresh, embed.

    PAIRS is a pairs file in LFW's form, or a folder of photos named PERSON_anything.jpg or PERSON/anything.jpg.
    """
    if group_by and not groups:
        raise click.UsageError("--group-by names a column of the --groups file, and none was given")
    if plot:
        require_extra("plot", "matplotlib")
    listed, recognisers = read_pairs(pairs, photos), [Recogniser(path) for path in judges]
    variants = product(LOOKS if ALL in looks else dict.fromkeys(looks or [None]), dict.fromkeys(strengths or [1.0]))
    with ExitStack() as stack:
        report = verification.evaluate(
            with_groups(listed, groups, group_by) if groups else listed,
            [stack.enter_context(Protector(look=look, strength=strength, **settings)) for look, strength in variants],
            recognisers,
            Detector(judge_detector),
            conditions=list(CONDITIONS) if ALL in conditions else conditions,
            baselines=baselines,
            perceptual=PerceptualDistance() if perceptual else None,
        )
    click.echo(json.dumps(asdict(report), indent=2) if as_json else verification_tables(report))
    if plot:
        from auramask_rt.evaluate.plot import draw_tradeoff

        draw_tradeoff(report, plot)
