"""Writes an export's files: its graph, and an engine beside it."""

from collections.abc import Callable
from pathlib import Path

import onnx

from auramask_rt.runtime.backends.tensorrt.builder import build_engine
from auramask_rt.runtime.backends.tensorrt.devices import gpu_name
from auramask_rt.runtime.backends.tensorrt.library import (
    NOT_INSTALLED,
    builds_on_the_gpu,
    installed_libraries,
    library_version,
)
from auramask_rt.runtime.defenses.network import DefenseNetwork, open_network
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.files import atomic_path
from auramask_rt.runtime.models.graphs import graph_properties, load_graph, read_graph
from auramask_rt.runtime.models.metadata import METADATA_KEY, Metadata, describes_standalone


def check_replaceable(output: Path, source: Path) -> None:
    """Raise `AurartError` unless `output` is free, or holds an earlier export other than `source`."""
    if not output.exists():
        return
    if output.samefile(source):
        raise AurartError(f"{source}: the output would replace it")
    try:
        if not describes_standalone(graph_properties(load_graph(output)).get(METADATA_KEY)):
            read_graph(output)
    except AurartError as error:
        raise AurartError(f"{output}: exists and is not an earlier export. Choose another name with -o.") from error


def save_graph(graph: onnx.ModelProto, metadata: Metadata, path: Path) -> None:
    """Write `graph` with `metadata` inside it."""
    onnx.helper.set_model_props(graph, {METADATA_KEY: metadata.to_json()})
    onnx.save(graph, path)


def write_engine(
    graph: Path, wanted: bool, check: Callable[[DefenseNetwork], object] = lambda _: None
) -> tuple[list[Path], list[str]]:
    """Do as `write_plan` does for a defense, beside its graph. `check` is given the engine's network."""

    def check_network(plan: Path) -> None:
        with open_network(plan) as network:
            check(network)

    return write_plan(graph.with_suffix(".engine"), wanted, lambda: build_engine(graph), check_network)


def write_plan(
    plan: Path, wanted: bool, build: Callable[[], bytes], check: Callable[[Path], object]
) -> tuple[list[Path], list[str]]:
    """The engine, if one was built, and what to tell the user. With a GPU it must first pass `check`."""
    stale = [f"{plan} is from an earlier export, and was not updated."] * plan.exists()
    if not wanted:
        return [], stale
    if not installed_libraries():
        return [], [f"No engine was built: {NOT_INSTALLED}", *stale]
    try:
        gpu = gpu_name()
    except AurartError as error:
        if builds_on_the_gpu():
            return [], [f"No engine was built, since TensorRT builds on the GPU: {error}", *stale]
        gpu = None
    with atomic_path(plan) as partial:
        partial.write_bytes(build())
        if not gpu:
            return [plan], [f"{library_version()} built the engine. It has not been run: there is no GPU here."]
        check(partial)
    return [plan], [f"{library_version()} built the engine, and it ran on the {gpu}."]
