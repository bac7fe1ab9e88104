"""`aurart fuse`."""

from pathlib import Path

import click
from click.core import ParameterSource

from auramask_rt.cli import options
from auramask_rt.cli.frameworks import prepare_export
from auramask_rt.cli.terminal import echo, printable
from auramask_rt.export.standalone.settings import StandaloneSettings
from auramask_rt.runtime.models.metadata import PRECISIONS, Precision
from auramask_rt.runtime.options import DEFAULT_EFFORT, EFFORTS
from auramask_rt.runtime.protector import Protector

STANDALONE_ONLY = ("effort", "strength", "allow_no_face", "max_area", "triton")


@click.command()
@click.option("--standalone", is_flag=True, help="Put face detection in the graph too, so that it needs no aurart.")
@options.defense
@options.look
@click.option("--size", default="1280x720", callback=options.size, metavar="WxH", help="The size of every frame.")
@click.option(
    "--max-faces",
    default=StandaloneSettings.max_faces,
    type=click.IntRange(1, 16),
    help="A frame with more takes a further pass, or comes out of a standalone file blank.",
)
@click.option(
    "--precision",
    type=click.Choice(PRECISIONS),
    help="Of the networks. int8 is for a standalone file on a CPU.  [default: fp16; standalone: fp32, fp16 engine]",
)
@click.option("--engine/--no-engine", default=True, help="Build a TensorRT engine too.")
@click.option(
    "--effort",
    default=DEFAULT_EFFORT,
    type=click.Choice(list(EFFORTS)),
    help="Standalone: fast is the network alone, and a coarser search for faces.",
)
@click.option("--strength", default=1.0, type=options.STRENGTH, help="Standalone: more protects better and shows more.")
@click.option("--allow-no-face", is_flag=True, help="Standalone: let a frame with no confident face through.")
@click.option(
    "--max-area",
    type=click.FloatRange(0, 1, min_open=True),
    help="Standalone: the share of a frame that faces may cover.  [default: room for one as tall as the frame]",
)
@click.option("--triton", type=options.PATH, metavar="DIR", help="Standalone: also add it to this Triton repository.")
@options.output_file(".onnx", "The file to write.  [default: DEFENSE-LOOK-WxH.onnx, or ...-standalone.onnx]")
@click.pass_context
def fuse(
    context: click.Context,
    standalone: bool,
    defense: str,
    look: str | None,
    size: tuple[int, int],
    max_faces: int,
    precision: Precision | None,
    engine: bool,
    effort: str,
    strength: float,
    allow_no_face: bool,
    max_area: float | None,
    triton: Path | None,
    output: Path | None,
) -> None:
    """Make one graph that does a frame's work.

    It holds a look, a face defense and the compositing, for frames of one size. With --standalone it finds the faces
    too: a picture goes in, and the protected picture comes out, in any language that can run ONNX.
    """
    given = [name for name in STANDALONE_ONLY if context.get_parameter_source(name) != ParameterSource.DEFAULT]
    if given and not standalone:
        raise click.UsageError(f"--{given[0].replace('_', '-')} needs --standalone")
    if precision == "int8" and not standalone:
        raise click.UsageError("--precision int8 needs --standalone")
    prepare_export(from_keras=False)
    with Protector(defense, look=look, effort=effort, strength=strength, backend="onnxruntime") as protector:
        name = f"{protector.defense.stem}-{protector.look.name}-{size[0]}x{size[1]}"
        if standalone:
            settings = StandaloneSettings(size, max_faces, max_area, allow_no_face, precision or "fp32")
            output = output or Path(f"{name}-standalone.onnx")
            for_engine: Precision = "fp32" if precision == "fp32" else "fp16"
            lines = _standalone(protector, settings, output, for_engine if engine else None, triton)
        else:
            lines = _fused(protector, size, output or Path(f"{name}.onnx"), max_faces, precision or "fp16", engine)
    echo("\n".join(lines))


def _fused(
    protector: Protector, size: tuple[int, int], output: Path, max_faces: int, precision: Precision, engine: bool
) -> list[str]:
    from auramask_rt.export.fused import export_fused
    from auramask_rt.export.writing import write_engine

    agreement = export_fused(protector, size, output, max_faces, precision)
    engines, notes = write_engine(output, engine)
    first = f"Wrote {printable(output)}. On a face it agrees with the runtime to {agreement:.1f} dB."
    return [first, *notes, *(f"Wrote {printable(path)}" for path in engines)]


def _standalone(
    protector: Protector, settings: StandaloneSettings, output: Path, engine: Precision | None, triton: Path | None
) -> list[str]:
    from auramask_rt.export.standalone.export import export_standalone

    exported = export_standalone(protector, settings, output, engine=engine, triton=triton)
    no_face = "" if settings.allow_no_face else ", or with no confident face,"
    return [
        f"On a face it agrees with the runtime to {exported.trial.agreement:.1f} dB. "
        f"The look alone reaches {exported.trial.look_agreement:.1f}.",
        f"A frame with more faces than {settings.max_faces}{no_face} comes out blank.",
        *exported.notes,
        *(f"Wrote {printable(path)}" for path in exported.files),
    ]
