"""`aurart evaluate`."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from auramask_rt.cli import options
from auramask_rt.cli.frameworks import prepare_export, prepare_training
from auramask_rt.cli.terminal import echo
from auramask_rt.evaluate.judges.loading import open_judge_detector, open_recogniser
from auramask_rt.evaluate.quality.iqa import IQA_METRICS, IqaMeasure
from auramask_rt.evaluate.quality.measures import Distance
from auramask_rt.evaluate.quality.perceptual import PerceptualDistance
from auramask_rt.evaluate.reports.pages import check_replaceable, write_evaluation
from auramask_rt.evaluate.reports.provenance import model_file
from auramask_rt.evaluate.reports.tables import as_text
from auramask_rt.evaluate.verification import trials as verification
from auramask_rt.evaluate.verification.conditions import CONDITIONS
from auramask_rt.evaluate.verification.groups import with_groups
from auramask_rt.evaluate.verification.methods import Method, stored
from auramask_rt.evaluate.verification.pairs import read_pairs
from auramask_rt.runtime.errors import AurartError, is_installed, require_extra
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.recogniser import BUNDLED_NAME
from auramask_rt.runtime.files import atomic_path
from auramask_rt.runtime.looks import LOOKS, NO_LOOK
from auramask_rt.runtime.models.locations import DEFAULT_DEFENSE, defense_path
from auramask_rt.runtime.protector import Protector

ALL = "all"


@click.command()
@click.argument("pairs", type=options.FILE_OR_FOLDER)
@options.judges(default=[BUNDLED_NAME])
@options.judge_detector(default=None)
@click.option(
    "--photos", type=options.FOLDER, help="The folder with a folder for each person.  [default: that of PAIRS]"
)
@click.option(
    "--look",
    "looks",
    multiple=True,
    type=click.Choice([*LOOKS, NO_LOOK, ALL], case_sensitive=False),
    metavar="NAME|all",
    help="A look to measure under. Repeatable.",
)
@click.option(
    "--strength", "strengths", multiple=True, type=options.STRENGTH, help="As in apply. Repeatable.  [default: 1]"
)
@click.option(
    "--condition",
    "conditions",
    multiple=True,
    type=click.Choice([*CONDITIONS, ALL]),
    help="Also measure a 40 px face, or after the protected photo is altered. Repeatable.",
)
@click.option("--gallery", type=options.FOLDER, help="Photos of other people, among whom to search for each person.")
@click.option("--groups", type=options.FILE, help="A CSV file of people and their groups, to give figures for each.")
@click.option("--group-by", multiple=True, metavar="COLUMN", help="A column of that file. Repeatable.  [default: all]")
@click.option("--baselines/--no-baselines", default=True, help="Rows for clean photos and for each look alone.")
@click.option("--perceptual", is_flag=True, help="Add a learned perceptual distance. Downloads a ResNet-18 once.")
@click.option("--plot", type=options.PATH, callback=options.ending(".png"), help="Plot protection against face SSIM.")
@click.option(
    "--html", type=options.PATH, callback=options.ending(".html"), help="Write a report with plots and faces."
)
@click.option("--iqa/--no-iqa", default=None, help="Add LPIPS and TopIQ.  [default: if pyiqa is installed]")
@click.option("--folder", "folders", multiple=True, type=options.FOLDER, help="Another tool's copies. Repeatable.")
@click.option(
    "--pgd", multiple=True, metavar="FILE|NAME", help="Add a per-photo attack on this recogniser. Repeatable."
)
@click.option(
    "--defense",
    "defenses",
    multiple=True,
    default=[DEFAULT_DEFENSE],
    metavar="NAME|FILE",
    help="As in apply, or a .keras file. Repeatable.",
)
@options.running_options
@options.as_json
def evaluate(pairs: Path, plot: Path | None, html: Path | None, as_json: bool, **chosen: Any) -> None:
    """Measure how well defenses stop recognisers.

    Each photo is protected as apply does it, saved as JPEG 75, and then shown to the judges.

    PAIRS is a pairs file in LFW's form, or a folder of photos named PERSON_anything.jpg or PERSON/anything.jpg.
    """
    if chosen["group_by"] and not chosen["groups"]:
        raise click.UsageError("--group-by names a column of the --groups file, and none was given")
    if plot or html:
        require_extra("plot", "matplotlib")
    if plot and plot.exists():
        raise AurartError(f"{plot}: exists already")
    if html:
        check_replaceable(html)
    listed = read_pairs(pairs, chosen["photos"])
    if chosen["groups"]:
        listed = with_groups(listed, chosen["groups"], chosen["group_by"])
    judges = [open_recogniser(source) for source in chosen["judges"]]
    if chosen["seed"] is None:
        # The report records it, so that any run can be repeated.
        chosen["seed"] = secrets.randbits(31)
    defenses = list(dict.fromkeys(map(defense_path, chosen.pop("defenses"))))
    keras_files = [path for path in defenses if path.suffix == ".keras"]
    with ExitStack() as stack:
        runnable = [_exported(path, stack) if path in keras_files else path for path in defenses]
        report = verification.evaluate(
            listed,
            [stack.enter_context(each) for each in _protectors(runnable, **chosen)],
            judges,
            open_judge_detector(chosen["judge_detector"]),
            others=[*(stored(folder, listed) for folder in chosen["folders"]), *_attacks(**chosen)],
            conditions=list(CONDITIONS) if ALL in chosen["conditions"] else chosen["conditions"],
            baselines=chosen["baselines"],
            measures=_measures(**chosen),
            gallery=chosen["gallery"],
        )
    report = replace(report, models=[*(model_file("defense's source", path) for path in keras_files), *report.models])
    echo(report.to_json() if as_json else as_text(report))
    if html:
        write_evaluation(report, html)
    if plot:
        from auramask_rt.evaluate.reports.plot import tradeoff

        with atomic_path(plot, replace=False) as partial:
            partial.write_bytes(tradeoff(report))


def _exported(keras_file: Path, stack: ExitStack) -> Path:
    """Export a Keras defense to an ONNX file that lasts as long as `stack`."""
    prepare_export()
    from auramask_rt.export.defense import export_defense
    from auramask_rt.export.profile import load_profile

    output = Path(stack.enter_context(TemporaryDirectory()), f"{keras_file.name}.onnx")
    export_defense(keras_file, output, load_profile(None, engine=False))
    return output


def _protectors(
    defenses: list[Path], looks: tuple[str, ...], strengths: tuple[float, ...], **chosen: Any
) -> Iterator[Protector]:
    settings = {name: chosen[name] for name in ("backend", "detector", "seed", "effort", "verify", "look_strength")}
    named: list[str | None] = [name for look in looks for name in (LOOKS if look == ALL else [look])]
    for defense in defenses:
        loaded = Protector(defense, **settings)
        for look, strength in dict.fromkeys(product(named or [None], strengths or [1.0])):
            yield loaded.with_options(look=look, strength=strength)


def _attacks(pgd: tuple[str, ...], detector: str | None, seed: int | None, **_: Any) -> list[Method]:
    if not pgd:
        return []
    prepare_training()
    from auramask_rt.train.targets.pgd import pgd_method

    return [pgd_method([open_recogniser(source) for source in pgd], Detector(detector), seed=seed)]


def _measures(perceptual: bool, iqa: bool | None, **_: Any) -> dict[str, Distance]:
    measures: dict[str, Distance] = {"perceptual": PerceptualDistance()} if perceptual else {}
    for name in IQA_METRICS if iqa or (iqa is None and is_installed("pyiqa")) else ():
        require_extra("iqa", "pyiqa")
        try:
            measures[name] = IqaMeasure(name)
        except AurartError as error:
            echo(f"Left out: {error}", err=True)
    return measures
