"""`aurart audit`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import click

from auramask_rt.cli import options
from auramask_rt.cli.terminal import echo, printable
from auramask_rt.evaluate.audit.auditor import SAMPLE_INTERVAL, Auditor
from auramask_rt.evaluate.audit.comparison import RECOMPRESSION
from auramask_rt.evaluate.audit.results import Audit
from auramask_rt.evaluate.judges.loading import open_judge_detector, open_recogniser
from auramask_rt.evaluate.reports.pages import check_replaceable, write_page
from auramask_rt.evaluate.reports.report import SEEN_IN_TRAINING
from auramask_rt.runtime.errors import AurartError, is_installed
from auramask_rt.runtime.faces.recogniser import BUNDLED_NAME, Recogniser
from auramask_rt.runtime.files import real_path
from auramask_rt.runtime.protector import Protector

DEEPFACE_JUDGES = ("ArcFace", "Facenet512")


@click.command()
@click.argument("originals", type=options.FILE_OR_FOLDER)
@click.argument("protected", type=options.FILE_OR_FOLDER)
@options.judges(show_default=f"bundled, and {' and '.join(DEEPFACE_JUDGES)} if DeepFace is installed")
@options.judge_detector(default=None)
@click.option("--others", type=options.FOLDER, help="Other photos of the same people, to match against too.")
@click.option(
    "--interval",
    default=SAMPLE_INTERVAL,
    type=click.FloatRange(0),
    metavar="SECONDS",
    help="The time between the checked frames of a video. 0 checks every frame.",
)
@options.defense
@options.output_file(".html", "The report. It shows the original faces.  [default: NAME-audit.html, beside ORIGINALS]")
@options.as_json
def audit(
    originals: Path,
    protected: Path,
    judges: tuple[str, ...],
    judge_detector: str | None,
    others: Path | None,
    interval: float,
    defense: str,
    output: Path | None,
    as_json: bool,
) -> None:
    """Check whether protected files still match their originals.

    ORIGINALS and PROTECTED are two files or two folders. The exit status is 1 if a face still matches, or if a file
    could not be checked, as when no face is found in its original.
    """
    source, shared = real_path(originals), real_path(protected)
    output = output or source.with_name(f"{source.name if source.is_dir() else source.stem}-audit.html")
    if source == shared:
        raise AurartError(f"{originals}: is both the originals and the protected copies")
    if shared.is_dir():
        is_shared = real_path(output.parent).is_relative_to(shared)
    else:
        is_shared = real_path(output.parent) == shared.parent != source.parent
    if is_shared:
        raise AurartError(f"{output}: would put the original faces among the photos to share. Choose another with -o.")
    check_replaceable(output)
    with Protector(defense) as protector:
        recognisers = [open_recogniser(each) for each in judges] or _default_judges()
        auditor = Auditor(recognisers, open_judge_detector(judge_detector), others, interval=interval)
        result = auditor.audit(originals, protected, protector)
    write_page("audit.html", output, audit=result, recompression=RECOMPRESSION)
    if as_json:
        facts = asdict(result, dict_factory=lambda items: {k: v for k, v in items if k not in ("before", "after")})
        for file, entry in zip(result.photos, facts["photos"], strict=True):
            entry["passed"] = file.passed
        echo(json.dumps({"passed": result.passed, "report": str(output), "caveat": result.caveat, **facts}, indent=2))
    else:
        _print(result, output)
    sys.exit(0 if result.passed else 1)


def _default_judges() -> list[Recogniser]:
    judges = [open_recogniser(BUNDLED_NAME)]
    for name in DEEPFACE_JUDGES if is_installed("deepface") else ():
        try:
            judges.append(open_recogniser(name))
        except AurartError as error:
            echo(f"Going on without the judge {name}: {error}", err=True)
    return judges


def _print(result: Audit, output: Path) -> None:
    judges = ", ".join(f"{judge.name} ({SEEN_IN_TRAINING[judge.trained_against]})" for judge in result.judges)
    lines = [
        f"Judges of {result.defense}: {judges}",
        *(f"{'pass' if file.passed else 'FAIL'}  {file.name}: {file.summary}" for file in result.photos),
        result.summary,
        result.caveat,
        f"Wrote {output}. Keep it private: it shows the original faces.",
    ]
    echo("\n".join(map(printable, lines)))
