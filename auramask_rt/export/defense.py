"""Exports a defense at any precision. Whatever disagrees with its source on real faces is not written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import onnx

from auramask_rt.evaluate.recogniser import Recogniser
from auramask_rt.export.comparison import Comparer, Comparison
from auramask_rt.export.faces import load_portraits, network_inputs
from auramask_rt.export.hints import Hints
from auramask_rt.export.int8 import quantised
from auramask_rt.export.profile import Profile
from auramask_rt.export.sources import open_source
from auramask_rt.export.triton import model_folder, write_triton_model
from auramask_rt.export.writing import check_replaceable, save_graph, write_engine
from auramask_rt.runtime.backends import fingerprint
from auramask_rt.runtime.backends.onnx_runtime import OnnxRuntimeBackend
from auramask_rt.runtime.description import Description, EngineSettings
from auramask_rt.runtime.engine import builds_on_the_gpu
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.files import atomic_path
from auramask_rt.runtime.graphs import engine_graph, half_precision

MOST_COMPARED = 32


@dataclass(frozen=True)
class Exported:
    description: Description
    faces: int
    comparisons: list[Comparison]
    files: list[Path]
    notes: list[str]


def export_defense(
    source: Path,
    output: Path,
    profile: Profile | None = None,
    *,
    hints: Hints | None = None,
    faces: Path | None = None,
    judges: Sequence[Recogniser] = (),
    triton: Path | None = None,
) -> Exported:
    """Write the Keras or ONNX defense `source` as the ONNX file `output`, and an engine beside it."""
    profile = profile or Profile()
    check_replaceable(output, source)
    if profile.precision == "int8" and faces is None:
        raise AurartError("INT8 is calibrated on photos of faces: give a folder of them with --faces")
    triton_folder = model_folder(triton, output.stem) if triton else None
    portraits = load_portraits(faces)
    count = min(len(portraits) // 2 if profile.precision == "int8" else len(portraits), MOST_COMPARED)
    original = open_source(source, hints or Hints())
    description, graph = _retargeted(original.description, profile, source), original.graph
    comparer = Comparer(original, portraits[:count], judges)
    if (original.description.precision, description.precision) == ("fp32", "int8"):
        calibration = network_inputs(portraits[count:], description, every_look=True)
        graph = quantised(graph, calibration)
    elif (original.description.precision, description.precision) == ("fp32", "fp16"):
        graph = half_precision(graph)
    description = _write_graph(graph, description, output, comparer)

    engines, notes = write_engine(
        output, profile.engine, lambda engine: comparer.compare("engine", engine, description.engine.precision)
    )
    files = [output, *engines]
    if triton_folder:
        # Triton loads TensorRT's plans, and not TensorRT-RTX's.
        write_triton_model(triton_folder, files[-1] if builds_on_the_gpu() else output, description)
        files.append(triton_folder)
    return Exported(description, count, comparer.comparisons, files, notes)


def _retargeted(description: Description, profile: Profile, source: Path) -> Description:
    precision = profile.precision or description.precision
    if description.precision not in ("fp32", precision):
        raise AurartError(f"{source}: is {description.precision} already; make {precision} from an fp32 or Keras file")
    # What the profile leaves unsaid stays as an ONNX source had it.
    chosen = profile.model_dump(include=set(vars(EngineSettings())), exclude_unset=True, exclude_none=True)
    return replace(description, precision=precision, engine=replace(description.engine, **chosen))


def _write_graph(graph: onnx.ModelProto, description: Description, output: Path, comparer: Comparer) -> Description:
    with atomic_path(output) as partial:

        def reloaded(model: onnx.ModelProto, precision: str, purpose: str = "") -> OnnxRuntimeBackend:
            save_graph(model, description, partial)
            try:
                backend = OnnxRuntimeBackend(partial)
                comparer.compare(f"{precision} graph{purpose}", backend, precision)
            except AurartError as error:
                raise AurartError(f"{output}: not written. {str(error).removeprefix(f'{partial}: ')}") from error
            return backend

        taken = fingerprint.take(reloaded(graph, description.precision))
        description = replace(description, fingerprint=taken.hex())
        # The engine's graph is made where the engine is built, so this is the one chance to compare it.
        if (for_engine := engine_graph(graph, description)) is not graph:
            reloaded(for_engine, description.engine.precision, " for TensorRT")
        save_graph(graph, description, partial)
    return description
