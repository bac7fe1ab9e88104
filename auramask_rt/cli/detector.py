"""`aurart detector`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from auramask_rt.cli import options
from auramask_rt.cli.frameworks import prepare_export, prepare_training
from auramask_rt.evaluate.detection.counts import SMALLEST_COUNTED, evaluate_detector
from auramask_rt.evaluate.detection.poses import found_by_pose
from auramask_rt.runtime.faces.detector import Detector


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
    click.echo(f"Wrote {output}. Next: aurart detector export {output}")


@detector.command()
@click.argument("model", type=options.FILE)
@options.onnx_output
@click.option(
    "--scenes", type=options.FOLDER, help="Photos to calibrate an INT8 copy on, which halves a search's time."
)
def export(model: Path, output: Path | None, scenes: Path | None) -> None:
    """Turn a trained .keras detector into an ONNX file for --detector."""
    prepare_export()
    from auramask_rt.export.detector import export_detector, export_scout

    output = output or model.with_suffix(".onnx")
    click.echo(f"Wrote {output}: largest difference from Keras {export_detector(model, output):.1e}")
    if scenes:
        click.echo(f"Wrote {export_scout(output, scenes)}. Keep the two files together.")


@detector.command()
@click.argument("scenes", type=options.FILE)
@click.option("--portraits", type=options.FOLDER, help="Also seek these faces turned, cut, shrunk and in dark glasses.")
@options.detector_source
@options.as_json
def evaluate(scenes: Path, portraits: Path | None, detector: str | None, as_json: bool) -> None:
    """Count the faces that a detector finds.

    SCENES is a JSON file of boxes, beside a folder of photos that has the same name.
    """
    report = evaluate_detector(detector, scenes)
    poses = found_by_pose(Detector(detector), portraits) if portraits else {}
    if as_json:
        click.echo(json.dumps(asdict(report) | {"found_by_pose": poses}, indent=2))
        return
    click.echo(f"Of {report.faces} faces of {SMALLEST_COUNTED} px and up:")
    click.echo(f"{report.found:6} found with {report.false_finds} false finds, as apply runs it")
    for allowed, found in report.found_by_false_finds.items():
        click.echo(f"{found:6} found with {allowed} false finds")
    for pose, share in poses.items():
        click.echo(f"{share:6.0%} of the portraits: {pose}")
