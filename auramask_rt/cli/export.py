"""`aurart export`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from auramask_rt.cli import options
from auramask_rt.cli.frameworks import prepare_export
from auramask_rt.cli.terminal import echo, printable
from auramask_rt.evaluate.judges.loading import open_recogniser
from auramask_rt.evaluate.reports.report import SEEN_IN_TRAINING
from auramask_rt.export.hints import Hints
from auramask_rt.runtime.models.locations import BUNDLED_DEFENSES
from auramask_rt.runtime.models.metadata import PRECISIONS

if TYPE_CHECKING:
    from auramask_rt.export.defense import Exported


@click.command()
@click.argument("model")
@options.onnx_output
@click.option(
    "--precision",
    type=click.Choice(PRECISIONS),
    help="Of the graph and the engine.  [default: fp32, and an fp16 engine]",
)
@click.option("--profile", metavar="NAME|FILE", help="jetson, desktop-rtx, datacentre, cpu, or a JSON file like them.")
@click.option("--engine/--no-engine", default=None, help="Build an engine too.  [default: if TensorRT is installed]")
@click.option("--compact", is_flag=True, default=None, help="Store an fp32 graph's weights as FP16, in half the file.")
@options.faces
@options.judges()
@click.option("--triton", type=options.PATH, metavar="DIR", help="Also add the model to this Triton repository.")
@options.hint_options
@options.as_json
def export(
    model: str,
    output: Path | None,
    precision: str | None,
    profile: str | None,
    engine: bool | None,
    compact: bool | None,
    faces: Path | None,
    judges: tuple[str, ...],
    triton: Path | None,
    as_json: bool,
    **hints: Any,
) -> None:
    """Turn a defense into ONNX, and a TensorRT engine beside it.

    MODEL is a .keras file from `aurart train`, any other Keras image-to-image model, an hf://OWNER/REPO name, an
    .onnx file from an earlier export, or a bundled defense's name.

    The file maps an aligned face to its change. For one that takes a whole picture and gives the protected picture,
    with no need of aurart, use `aurart fuse --standalone`.
    """
    prepare_export(from_keras=not (model.endswith(".onnx") or model in BUNDLED_DEFENSES))
    from auramask_rt.export.defense import export_defense
    from auramask_rt.export.profile import load_profile
    from auramask_rt.export.sources import default_output, locate

    settings = load_profile(profile, precision=precision, engine=engine, compact=compact)
    exported = export_defense(
        locate(model),
        output or default_output(model, settings.precision),
        settings,
        hints=Hints(**hints),
        faces=faces,
        judges=[open_recogniser(source) for source in judges],
        triton=triton,
    )
    echo(json.dumps(asdict(exported), indent=2, default=str) if as_json else _summary(exported))


def _summary(exported: "Exported") -> str:
    from tabulate import tabulate

    metadata, verdicts = exported.metadata, exported.comparisons[0].protection
    headers = [f"On {exported.faces} faces", "agreement\n(dB)"]
    headers += [
        f"{each.judge}, {SEEN_IN_TRAINING[each.trained_against]}\nsimilarity, still matched" for each in verdicts
    ]
    rows = [
        [row.name, row.psnr]
        + [
            f"{each.similarity:.3f}" + ("" if each.matched is None else f", {each.matched:.0%}")
            for each in row.protection
        ]
        for row in exported.comparisons
    ]
    lines = [tabulate(rows, headers, floatfmt=".1f", missingval="-", disable_numparse=list(range(2, len(headers)))), ""]
    if metadata.eye_distance:
        lines.append(
            f"It imitates {metadata.look or 'no look'}, on faces with eyes {metadata.eye_distance:g} px apart."
        )
    if not verdicts and (metadata.precision == "int8" or not metadata.targets):
        lines.append("Its protection was not measured. Give --judge and --faces to see it.")
    lines += [*exported.notes, *(f"Wrote {printable(path)}" for path in exported.files)]
    if metadata.kind == "face" and metadata.precision == "fp32":
        command = f"aurart fuse --standalone --defense {printable(exported.files[0])}"
        lines.append(f"It takes aligned faces. For one file that takes whole pictures, run: {command}")
    return "\n".join(lines)
