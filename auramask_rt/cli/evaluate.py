"""`aurart evaluate`."""

import json
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from auramask_rt.cli import options
from auramask_rt.evaluate import verification
from auramask_rt.evaluate.pairs import read_pairs
from auramask_rt.evaluate.recogniser import Recogniser
from auramask_rt.evaluate.tables import verification_tables
from auramask_rt.runtime.detector import Detector
from auramask_rt.runtime.protector import Protector


@click.command()
@click.argument("pairs", type=options.FILE)
@click.option(
    "--judge", "judges", multiple=True, required=True, type=options.FILE, help="An ONNX recogniser. Repeatable."
)
@click.option("--judge-detector", default="yunet", metavar="FILE|yunet", help="The detector that the judges use.")
@click.option(
    "--photos", type=options.FOLDER, help="The folder with a folder for each person.  [default: that of PAIRS]"
)
@click.option(
    "--look", "looks", multiple=True, type=options.LOOK, metavar="NAME", help="A look to measure under. Repeatable."
)
@options.protector_options
@options.as_json
def evaluate(
    pairs: Path,
    judges: tuple[Path, ...],
    judge_detector: str,
    photos: Path | None,
    looks: tuple[str, ...],
    as_json: bool,
    **settings: Any,
) -> None:
    """Measure a defense on an LFW PAIRS file: protect as apply does, save as JPEG 75, detect afresh, embed."""
    listed, recognisers = read_pairs(pairs, photos), [Recogniser(path) for path in judges]
    with ExitStack() as stack:
        protectors = [stack.enter_context(Protector(look=look, **settings)) for look in looks or [None]]
        report = verification.evaluate(listed, protectors, recognisers, Detector(judge_detector))
    click.echo(json.dumps(asdict(report), indent=2) if as_json else verification_tables(report))
