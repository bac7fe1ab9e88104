"""`aurart export`."""

from pathlib import Path

import click

from auramask_rt.cli import options
from auramask_rt.cli.frameworks import prepare_export
from auramask_rt.runtime.engine import NOT_INSTALLED, installed_libraries, library_version


@click.command()
@click.argument("model", type=options.FILE)
@options.onnx_output
@click.option("--engine/--no-engine", default=True, help="Build an FP16 engine too, if TensorRT is installed.")
def export(model: Path, output: Path | None, engine: bool) -> None:
    """Turn a trained .keras defense into ONNX, and into a TensorRT engine beside it."""
    prepare_export()
    from auramask_rt.export.defense import export_engine, export_onnx

    output = output or model.with_suffix(".onnx")
    click.echo(f"Wrote {output}: error against Keras {export_onnx(model, output):.5%}")
    plan = output.with_suffix(".engine")
    if engine and installed_libraries():
        error = export_engine(output, plan)
        click.echo(f"Wrote {plan} with {library_version()}: error of its FP16 graph {error:.2%}, on the CPU")
        return
    if engine:
        click.echo(f"No engine was built: {NOT_INSTALLED}")
    if plan.exists():
        click.echo(f"{plan} is from an earlier export, and was not updated.")
