"""`aurart detector`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from auramask_rt.cli import options
from auramask_rt.cli.frameworks import prepare_export, prepare_training
from auramask_rt.cli.terminal import echo
from auramask_rt.evaluate.detection.counts import SMALLEST_COUNTED, evaluate_detector
from auramask_rt.evaluate.detection.poses import found_by_pose
from auramask_rt.runtime.faces.detector import Detector, proposal_path

SCORE = click.FloatRange(0, 1)


@click.group()
def detector() -> None:
    """Train, export or measure a face detector."""


@detector.command()
@click.argument("recipe", type=options.FILE)
@options.schedule_options
def train(recipe: Path, output: Path, **overrides: Any) -> None:
    """Train a face detector from a JSON RECIPE."""
    prepare_training()
    from auramask_rt.train.detector.recipe import DetectorRecipe
    from auramask_rt.train.settings import load_settings

    settings = load_settings(DetectorRecipe, recipe, **overrides)
    from auramask_rt.train.detector.training import train_detector

    train_detector(settings, output)
    echo(f"Wrote {output}. Next: aurart detector export {output}")


@detector.command()
@click.argument("model", type=options.FILE)
@options.onnx_output
@click.option(
    "--scenes",
    type=options.FOLDER,
    help="Photos to calibrate an INT8 proposal detector on, which halves its time.",
)
@click.option(
    "--proposals", type=options.FILE, help="Another .keras detector, to propose the faces that MODEL refines."
)
@click.option("--tentative-score", type=SCORE, help="The least score of a detection that apply changes.")
@click.option("--confident-score", type=SCORE, help="The least score of a detection that apply counts as a face.")
def export(
    model: Path, output: Path | None, scenes: Path | None, proposals: Path | None, **scores: float | None
) -> None:
    """Turn a trained .keras detector into ONNX files for --detector.

    The thresholds are stored in the file. By default they are the bundled detector's.
    """
    prepare_export()
    from auramask_rt.export.detector import export_detector

    output = output or model.with_suffix(".onnx")
    given = {name: score for name, score in scores.items() if score is not None}
    error = export_detector(model, output, scenes, proposals, **given)
    echo(f"Wrote {output}: largest difference from Keras {error:.1e}")
    echo(f"Wrote {proposal_path(output)}. Keep the two files together.")


@detector.command()
@click.argument("scenes", type=options.FILE)
@click.option("--portraits", type=options.FOLDER, help="Also seek these faces turned, cut, shrunk and in dark glasses.")
@click.option(
    "--every", type=click.IntRange(1), default=1, help="Take every nth scene: those that hold_out_every held out."
)
@options.detector_source
@options.as_json
def evaluate(scenes: Path, portraits: Path | None, every: int, detector: str | None, as_json: bool) -> None:
    """Count the faces that a detector finds, and its false positives.

    SCENES is a JSON file of boxes, beside a folder of photos that has the same name.
    """
    report = evaluate_detector(detector, scenes, every)
    poses = found_by_pose(Detector(detector), portraits) if portraits else {}
    if as_json:
        # Scripts written for earlier releases read these three.
        earlier_keys = {
            "found": report.changed.found,
            "false_finds": report.changed.false_positives,
            "found_by_false_finds": {allowed: count.found for allowed, count in report.by_false_positives.items()},
        }
        echo(json.dumps(asdict(report) | {"found_by_pose": poses} | earlier_keys, indent=2))
        return
    rows = {
        "Changed by apply": report.changed,
        "Counted by apply (confident)": report.confident,
        **{f"Changed, turned {degrees} degrees": count for degrees, count in report.by_turn.items() if degrees},
        **{f"At most {allowed} false positives": count for allowed, count in report.by_false_positives.items()},
    }
    echo(f"{f'Of {report.faces} faces of {SMALLEST_COUNTED} px and up':32} Found  False positives  From score")
    for name, count in rows.items():
        echo(f"{name:32} {count.found:5}  {count.false_positives:15}  {count.score:10.3f}")
    for pose, share in poses.items():
        echo(f"{share:4.0%} of the portraits: {pose}")
