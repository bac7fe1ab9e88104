"""`aurart apply`."""

import json
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from auramask_rt.cli import options
from auramask_rt.cli.terminal import echo, printable
from auramask_rt.runtime.batch.outcome import UNSUCCESSFUL, Outcome
from auramask_rt.runtime.batch.runner import Batch
from auramask_rt.runtime.choices import Action, Choices
from auramask_rt.runtime.media.video import VIDEO_SUFFIXES
from auramask_rt.runtime.protector import Protector
from auramask_rt.runtime.results import FaceResult

HEADINGS = {
    "left": "Every face was left, as asked. Written with the look alone, NOT protected:",
    "look_only": "No face found. Written with the look alone, NOT protected:",
    "no_face": "No face found, so not written (--allow-no-face writes these with the look alone):",
    "still_matches": "A face still matched its original, even with more strength, so not written:",
    "outdated": "Has a copy made with other settings or by another release, which was kept (--overwrite replaces it):",
    "not_a_photo": "Not a supported photo or video, so not written:",
    "own_output": "Written by an earlier run, so passed over:",
    "failed": "Failed:",
}
DONE: dict[Action, str] = {"protect": "protected", "hide": "hidden", "leave": "left"}
MOST_STRETCHES = 8
"""How many of a clip's stretches without a face the summary lists. `--json` has them all."""


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=options.PATH)
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    metavar="DIR|FILE",
    help="The folder to write, or one file's copy.  [default: NAME-protected, beside the input]",
)
@options.look
@options.strength
@options.protector_options
@click.option(
    "--hide",
    multiple=True,
    type=options.FILE,
    metavar="PHOTO",
    help="Cover the head of the person in PHOTO, and of anyone who may be them. Repeatable.",
)
@click.option(
    "--leave",
    multiple=True,
    type=options.FILE,
    metavar="PHOTO",
    help="Leave the face of the person in PHOTO unprotected, where it is surely them. Repeatable.",
)
@click.option("--keep-dates", is_flag=True, help="Keep each file's capture time, and no other metadata.")
@click.option("--whole-frame", is_flag=True, help="Write a frame defense's own output, at the network's size.")
@click.option("--allow-no-face", is_flag=True, help="Write files in which no face is found, with the look alone.")
@click.option("--overwrite", is_flag=True, help="Replace earlier copies that other settings or other originals gave.")
@options.ray
@options.as_json
def apply(
    inputs: tuple[Path, ...],
    output: Path | None,
    hide: tuple[Path, ...],
    leave: tuple[Path, ...],
    backend: str,
    ray: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Write protected copies of photos and videos.

    INPUTS are files or folders. The exit status is 1 if a file failed, still matched its original, or has a copy made
    with other settings.
    """
    started = time.perf_counter()
    batch = Batch(inputs, output)
    switches = {name: settings.pop(name) for name in ("allow_no_face", "keep_dates", "overwrite")}
    # With Ray the backend is the workers', which this machine need not have. Ray reports a dead worker on standard
    # output, which must hold the result alone.
    with Protector(backend="auto" if ray else backend, **settings) as protector, redirect_stdout(sys.stderr):
        used = {
            "defense": settings["defense"],
            "look": protector.look.name,
            "look_strength": protector.look.strength,
            "strength": protector.strength,
            "effort": protector.effort,
            "verify": protector.verify,
            "backend": backend if ray else protector.backend.name,
        }
        shown = ("defense", "look", "strength", "effort", "backend")
        echo(printable("Using " + ", ".join(f"{name} {used[name]}" for name in shown)), err=True)
        for note in [] if ray else protector.backend_notes:
            echo(note, err=True)
        choices = Choices(hide=list(map(protector.person, hide)), leave=list(map(protector.person, leave)))
        outcomes = list(batch.run(protector, choices=choices, ray=ray, ray_backend=backend, **switches))
    seconds = time.perf_counter() - started
    counts = Counter[str](outcome.status for outcome in outcomes)
    if as_json:
        summary = {status: counts[status] for status in ("protected", *HEADINGS)}
        files = [asdict(outcome) for outcome in outcomes]
        report = {**used, "output": batch.output, "seconds": round(seconds, 3), "summary": summary, "files": files}
        echo(json.dumps(report, indent=2, default=str))
    else:
        if choices:
            lines = [f"{each.source}: {_face_facts(each)}" for each in outcomes if each.face_results]
            _print_list("Faces, from left to right or in order of appearance:", lines)
        _print_summary(outcomes, batch.output, seconds)
    sys.exit(1 if any(counts[status] for status in UNSUCCESSFUL) else 0)


def _print_summary(outcomes: list[Outcome], folder: Path, seconds: float) -> None:
    done = [outcome for outcome in outcomes if outcome.status == "protected"]
    _print_list("Clips:", [f"{clip.source}: {'; '.join(_clip_facts(clip))}" for clip in done if clip.frames])
    for status, heading in HEADINGS.items():
        lines = [outcome.error or str(outcome.source) for outcome in outcomes if outcome.status == status]
        _print_list(heading, lines, err=status == "failed")
    sources = [outcome.source for outcome in outcomes if outcome.status not in ("not_a_photo", "own_output")]
    noun = "file" if any(source.suffix.lower() in VIDEO_SUFFIXES for source in sources) else "photo"
    faces, earlier = sum(outcome.faces for outcome in done), sum(outcome.already_done for outcome in done)
    hides = any(face.action == "hide" for outcome in done for face in outcome.face_results)
    echo(
        ("Protected or hid" if hides else "Protected")
        + f" {_count(faces, 'face')} in {len(done)} of {_count(len(sources), noun)}"
        + (f" ({earlier} already done)" if earlier else "")
        + f" in {seconds:.1f} s"
        + (f": {printable(folder)}" if done else "")
    )


def _print_list(heading: str, lines: list[str], *, err: bool = False) -> None:
    if lines:
        echo("\n  ".join([heading, *map(printable, lines)]), err=err)


def _face_facts(outcome: Outcome) -> str:
    faces = [face for face in outcome.face_results if face.confident or face.action != "protect"]
    return ", ".join(map(_what_was_done, sorted(faces, key=lambda face: (face.start or 0, face.box))))


def _what_was_done(face: FaceResult) -> str:
    if not face.frames:
        return DONE[face.action]
    done = " and ".join(f"{DONE[action]} in {_count(frames, 'frame')}" for action, frames in face.frames.items())
    return f"{done} ({face.start:.2f} to {face.end:.2f} s)"


def _clip_facts(clip: Outcome) -> Iterator[str]:
    if checked := clip.checked_frames:
        share = clip.matching_frames / checked
        yield f"a face still matches in {clip.matching_frames} of {_count(checked, 'checked frame')} ({share:.0%})"
    else:
        yield "no frame was checked"
    if stretches := clip.stretches_without_face:
        listed = ", ".join(f"{start:.2f} to {end:.2f} s" for start, end in stretches[:MOST_STRETCHES])
        more = len(stretches) - MOST_STRETCHES
        yield f"no face found, so the look alone, from {listed}" + (
            f" and {more} more (see --json)" if more > 0 else ""
        )
    else:
        yield "a face was found throughout"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
