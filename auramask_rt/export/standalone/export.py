"""Writes a standalone file, its test case, its engine and its Triton model. What fails the check is not written."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

from auramask_rt.export.fused import check_fusable
from auramask_rt.export.standalone.check import Trial, compare_with_runtime, free_test_paths, write_test_case
from auramask_rt.export.standalone.graph import standalone_graph
from auramask_rt.export.standalone.settings import StandaloneSettings
from auramask_rt.export.triton import model_folder, write_triton_graph
from auramask_rt.export.writing import check_replaceable, write_plan
from auramask_rt.runtime.backends import open_backend
from auramask_rt.runtime.backends.tensorrt.builder import build_engine
from auramask_rt.runtime.backends.tensorrt.library import builds_on_the_gpu
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.files import atomic_path
from auramask_rt.runtime.models.metadata import Precision
from auramask_rt.runtime.protector import Protector


@dataclass(frozen=True)
class ExportedStandalone:
    """What `export_standalone` found and wrote."""

    trial: Trial
    files: list[Path]
    notes: list[str]


def export_standalone(
    protector: Protector,
    settings: StandaloneSettings,
    output: Path,
    *,
    engine: Precision | None = None,
    triton: Path | None = None,
) -> ExportedStandalone:
    """Write one ONNX file that protects frames as `protector` does, and a test case beside it.

    Args:
        engine: also build a TensorRT engine, with its networks in this precision.
        triton: also add the model to this Triton repository.
    """
    check_replaceable(output, protector.defense)
    check_fusable(protector, settings.size)
    test_paths = free_test_paths(output)
    triton_folder = model_folder(triton, output.stem) if triton else None

    def checked(path: Path, name: Path) -> Trial:
        try:
            with open_backend(path, "tensorrt" if path.suffix == ".engine" else "onnxruntime") as backend:
                return compare_with_runtime(backend, protector, settings)
        except AurartError as error:
            raise AurartError(f"{name}: not written. {error}") from error

    def build() -> bytes:
        with TemporaryDirectory() as folder:
            graph = standalone_graph(protector, replace(settings, precision=engine or settings.precision))
            onnx.save(graph, path := Path(folder, output.name))
            return build_engine(path)

    with atomic_path(output) as partial:
        onnx.save(standalone_graph(protector, settings), partial)
        trial = checked(partial, output)
    write_test_case(trial, test_paths)
    plan = output.with_suffix(".engine")
    engines, notes = write_plan(plan, bool(engine), build, lambda built: checked(built, plan))
    if triton_folder:
        # Triton loads TensorRT's plans, and not TensorRT-RTX's.
        served = plan if engines and builds_on_the_gpu() else output
        with open_backend(output, "onnxruntime") as backend:
            write_triton_graph(triton_folder, served, backend.inputs, backend.outputs)
    return ExportedStandalone(trial, [output, *test_paths, *engines, *filter(None, [triton_folder])], notes)
