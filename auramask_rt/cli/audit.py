"""`aurart audit`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import click

from auramask_rt.cli import options
from auramask_rt.evaluate.audit.auditor import RECOMPRESSION, Auditor
from auramask_rt.evaluate.audit.results import Audit
from auramask_rt.evaluate.judges.loading import open_judge_detector, open_recogniser
from auramask_rt.evaluate.reports.pages import check_replaceable, write_page
from auramask_rt.evaluate.reports.report import SEEN_IN_TRAINING
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.protector import Protector

DEFAULT_JUDGES = ("ArcFace", "Facenet512")


@click.command()
@click.argument("originals", type=options.FILE_OR_FOLDER)
@click.argument("protected", type=options.FILE_OR_FOLDER)
@options.judges(default=DEFAULT_JUDGES)
@options.judge_detector(default=None)
@click.option("--others", type=options.FOLDER, help="Other photos of the same people, to match against too.")
@options.defense
@options.output_file(".html", "The report. It shows the original faces.  [default: NAME-audit.html, beside ORIGINALS]")
@options.as_json
def audit(
    originals: Path,
    protected: Path,
    judges: tuple[str, ...],
    judge_detector: str | None,
    others: Path | None,
    defense: str,
    output: Path | None,
    as_json: bool,
) -> None:
    """Check whether protected photos still match their originals.

    ORIGINALS and PROTECTED are two files or two folders. The exit status is 1 if a face still matches, or if a file
    could not be checked.
    """
    source, shared = originals.resolve(), protected.resolve()
    output = output or source.with_name(f"{source.name if source.is_dir() else source.stem}-audit.html")
    if source == shared:
        raise AurartError(f"{originals}: is both the originals and the protected copies")
    if shared.is_dir():
        is_shared = output.parent.resolve().is_relative_to(shared)
    else:
        is_shared = output.parent.resolve() == shared.parent != source.parent
    if is_shared:
        raise AurartError(f"{output}: would put the original faces among the photos to share. Choose another with -o.")
    check_replaceable(output)
    with Protector(defense) as protector:
        auditor = Auditor([open_recogniser(each) for each in judges], open_judge_detector(judge_detector), others)
        result = auditor.audit(originals, protected, protector)
    write_page("audit.html", output, audit=result, recompression=RECOMPRESSION)
    if as_json:
        facts = asdict(result, dict_factory=lambda items: {k: v for k, v in items if k not in ("before", "after")})
        click.echo(json.dumps({"passed": result.passed, "report": str(output), **facts}, indent=2))
    else:
        _print(result, output)
    sys.exit(0 if result.passed else 1)


def _print(result: Audit, output: Path) -> None:
    lines = [
        f"Judges of {result.defense}: "
        + ", ".join(f"{j.name} ({SEEN_IN_TRAINING[j.trained_against]})" for j in result.judges)
    ]
    for photo in result.photos:
        lines += [f"{photo.name}: {photo.note}"] * bool(photo.note)
        matched = [(number, face.matched_by) for number, face in enumerate(photo.faces, 1) if face.matched_by]
        lines += [f"{photo.name}: face {number} STILL MATCHES for {', '.join(judges)}" for number, judges in matched]
    lines += [result.summary, f"Wrote {output}. Keep it private: it shows the original faces."]
    click.echo(click.format_filename("\n".join(lines)))
