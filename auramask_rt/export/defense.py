"""Exports a defense at any precision. Whatever disagrees with its source on real faces is not written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import onnx

from auramask_rt.export.comparison import Comparer, Comparison
from auramask_rt.export.faces import load_portraits, network_inputs
from auramask_rt.export.hints import Hints
from auramask_rt.export.int8 import quantised
from auramask_rt.export.profile import Profile
from auramask_rt.export.sources import open_source
from auramask_rt.export.triton import model_folder, write_triton_model
from auramask_rt.export.writing import check_replaceable, save_graph, write_engine
from auramask_rt.runtime.backends.onnx_runtime import OnnxRuntimeBackend
from auramask_rt.runtime.backends.tensorrt.library import builds_on_the_gpu
from auramask_rt.runtime.defenses import fingerprint
from auramask_rt.runtime.defenses.network import DefenseNetwork
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.recogniser import Recogniser
from auramask_rt.runtime.files import atomic_path
from auramask_rt.runtime.models.graphs import compress_weights, engine_graph, half_precision
from auramask_rt.runtime.models.metadata import EngineSettings, Metadata

MOST_COMPARED = 32


@dataclass(frozen=True)
class Exported:
    """What an export wrote, and how each form compared with its source on so many `faces`."""

    metadata: Metadata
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
    metadata, graph = _retargeted(original.metadata, profile, source), original.graph
    comparer = Comparer(original, portraits[:count], judges)
    if (original.metadata.precision, metadata.precision) == ("fp32", "int8"):
        calibration = network_inputs(portraits[count:], metadata)
        graph = quantised(graph, calibration)
    elif (original.metadata.precision, metadata.precision) == ("fp32", "fp16"):
        graph = half_precision(graph)
    elif profile.compact and metadata.precision == "fp32":
        graph = compress_weights(graph)
    metadata = _write_graph(graph, metadata, output, comparer)

    engines, notes = write_engine(
        output, profile.engine, lambda engine: comparer.compare("engine", engine, metadata.engine.precision)
    )
    files = [output, *engines]
    if triton_folder:
        # Triton loads TensorRT's plans, and not TensorRT-RTX's.
        write_triton_model(triton_folder, files[-1] if builds_on_the_gpu() else output, metadata)
        files.append(triton_folder)
    return Exported(metadata, count, comparer.comparisons, files, notes)


def _retargeted(metadata: Metadata, profile: Profile, source: Path) -> Metadata:
    precision = profile.precision or metadata.precision
    if metadata.precision not in ("fp32", precision):
        raise AurartError(f"{source}: is {metadata.precision} already; make {precision} from an fp32 or Keras file")
    # What the profile leaves unsaid stays as an ONNX source had it.
    chosen = profile.model_dump(include=set(vars(EngineSettings())), exclude_unset=True, exclude_none=True)
    return replace(metadata, precision=precision, engine=replace(metadata.engine, **chosen))


def _write_graph(graph: onnx.ModelProto, metadata: Metadata, output: Path, comparer: Comparer) -> Metadata:
    with atomic_path(output) as partial:

        def reloaded(model: onnx.ModelProto, precision: str, purpose: str = "") -> DefenseNetwork:
            save_graph(model, metadata, partial)
            try:
                backend = DefenseNetwork(OnnxRuntimeBackend(partial))
                comparer.compare(f"{precision} graph{purpose}", backend, precision)
            except AurartError as error:
                raise AurartError(f"{output}: not written. {str(error).removeprefix(f'{partial}: ')}") from error
            return backend

        taken = fingerprint.take(reloaded(graph, metadata.precision))
        metadata = replace(metadata, fingerprint=taken.hex())
        # The engine's graph is made where the engine is built, so this is the one chance to compare it.
        if (for_engine := engine_graph(graph, metadata)) is not graph:
            reloaded(for_engine, metadata.engine.precision, " for TensorRT")
        save_graph(graph, metadata, partial)
    return metadata
