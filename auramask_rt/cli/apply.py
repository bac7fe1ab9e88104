"""`aurart apply`."""

import json
import sys
import time
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from auramask_rt.cli import options
from auramask_rt.runtime.batch.jobs import Outcome
from auramask_rt.runtime.batch.runner import Batch
from auramask_rt.runtime.media.video import VIDEO_SUFFIXES
from auramask_rt.runtime.protector import Protector

HEADINGS = {
    "look_only": "No face found. Written with the look alone, NOT protected:",
    "no_face": "No face found, so not written (--allow-no-face writes these with the look alone):",
    "not_a_photo": "Not a supported photo or video, so not written:",
    "own_output": "Written by an earlier run, so passed over:",
    "failed": "Failed:",
}


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=options.PATH)
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    metavar="DIR",
    help="The folder to write.  [default: NAME-protected, beside the input]",
)
@options.look
@options.strength
@options.protector_options
@click.option("--whole-frame", is_flag=True, help="Write a frame defense's own output, at the network's size.")
@click.option("--allow-no-face", is_flag=True, help="Write files in which no face is found, with the look alone.")
@options.ray
@options.as_json
def apply(
    inputs: tuple[Path, ...], output: Path | None, allow_no_face: bool, ray: str | None, as_json: bool, **settings: Any
) -> None:
    """Write protected copies of photos and videos.

    INPUTS are files or folders. The exit status is 1 if any file failed.
    """
    started = time.perf_counter()
    batch = Batch(inputs, output)
    # Ray reports a dead worker on standard output, which must hold the result alone.
    with Protector(**settings) as protector, redirect_stdout(sys.stderr):
        used = {
            "defense": settings["defense"],
            "look": protector.look.name,
            "strength": protector.strength,
            "backend": protector.backend.name,
        }
        click.echo("Using " + ", ".join(f"{name} {value}" for name, value in used.items()), err=True)
        for note in protector.backend_notes:
            click.echo(note, err=True)
        work = batch.run(protector, allow_no_face=allow_no_face, ray=ray)
        outcomes = list(tqdm(work, total=len(batch), unit="file", leave=False, disable=None))
    seconds = time.perf_counter() - started
    counts = Counter[str](outcome.status for outcome in outcomes)
    if as_json:
        summary = {status: counts[status] for status in ("protected", *HEADINGS)}
        files = [asdict(outcome) for outcome in outcomes]
        report = {**used, "output": batch.output, "seconds": round(seconds, 3), "summary": summary, "files": files}
        click.echo(json.dumps(report, indent=2, default=str))
    else:
        _print_summary(outcomes, batch.output, seconds)
    sys.exit(1 if counts["failed"] else 0)


def _print_summary(outcomes: list[Outcome], folder: Path, seconds: float) -> None:
    for status, heading in HEADINGS.items():
        if lines := [f"  {outcome.error or outcome.source}" for outcome in outcomes if outcome.status == status]:
            click.echo(click.format_filename("\n".join([heading, *lines])), err=status == "failed")
    done = [outcome for outcome in outcomes if outcome.status == "protected"]
    sources = [outcome.source for outcome in outcomes if outcome.status not in ("not_a_photo", "own_output")]
    noun = "file" if any(source.suffix.lower() in VIDEO_SUFFIXES for source in sources) else "photo"
    faces, earlier = sum(outcome.faces for outcome in done), sum(outcome.already_done for outcome in done)
    click.echo(
        f"Protected {_count(faces, 'face')} in {len(done)} of {_count(len(sources), noun)}"
        + (f" ({earlier} already done)" if earlier else "")
        + f" in {seconds:.1f} s"
        + (f": {click.format_filename(folder)}" if done else "")
    )


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
