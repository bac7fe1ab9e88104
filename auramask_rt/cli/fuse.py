"""`aurart fuse`."""

from pathlib import Path

import click

from auramask_rt.cli import options
from auramask_rt.cli.frameworks import prepare_export
from auramask_rt.cli.terminal import echo
from auramask_rt.runtime.models.metadata import Precision
from auramask_rt.runtime.protector import Protector


@click.command()
@options.defense
@options.look
@click.option("--size", default="1280x720", callback=options.size, metavar="WxH", help="The size of every frame.")
@click.option("--max-faces", default=2, type=click.IntRange(1, 16), help="More in a frame take a further pass.")
@click.option("--precision", default="fp16", type=click.Choice(["fp32", "fp16"]), help="Of the defense's network.")
@click.option("--engine/--no-engine", default=True, help="Build a TensorRT engine too.")
@options.output_file(".onnx", "The file to write.  [default: DEFENSE-LOOK-WxH.onnx]")
def fuse(
    defense: str,
    look: str | None,
    size: tuple[int, int],
    max_faces: int,
    precision: Precision,
    engine: bool,
    output: Path | None,
) -> None:
    """Make one graph that does a frame's work on a GPU.

    It holds a look, a face defense and the compositing, for frames of one size.
    """
    prepare_export(from_keras=False)
    from auramask_rt.export.fused import export_fused
    from auramask_rt.export.writing import write_engine

    with Protector(defense, look=look, backend="onnxruntime") as protector:
        output = output or Path(f"{protector.defense.stem}-{protector.look.name}-{size[0]}x{size[1]}.onnx")
        agreement = export_fused(protector, size, output, max_faces, precision)
    echo(f"Wrote {output}. On a face it agrees with the runtime to {agreement:.1f} dB.")
    engines, notes = write_engine(output, engine)
    for line in [*notes, *(f"Wrote {path}" for path in engines)]:
        echo(line)
