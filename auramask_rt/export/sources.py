"""Where a model to export comes from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from auramask_rt.export.hints import Hints
from auramask_rt.runtime.defenses.network import open_network
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.models.graphs import read_graph
from auramask_rt.runtime.models.hub import download
from auramask_rt.runtime.models.locations import BUNDLED_DEFENSES, defense_path
from auramask_rt.runtime.models.metadata import Metadata

HUB_PREFIX = "hf://"
# Only these are fetched, whatever else a repo holds.
KERAS_FILES = ["config.json", "model.weights.h5", "aurart.json", "*.keras"]


@dataclass(frozen=True)
class Source:
    """A defense to export: its FP32 or stored graph, its metadata, and a way to run the original."""

    name: str
    graph: onnx.ModelProto
    metadata: Metadata
    run: Callable[[np.ndarray], np.ndarray]
    """The source itself, not its graph: what an export has to agree with."""


def open_source(path: Path, hints: Hints) -> Source:
    """Open a Keras or ONNX defense. Only a Keras one needs TensorFlow."""
    if path.suffix == ".onnx":
        hints.refuse_any(path)
        graph, metadata = read_graph(path)
        if metadata.kind == "fused":
            raise AurartError(f"{path}: is fused already. Give the defense that it was made from.")
        return Source(path.name, graph, metadata, open_network(path, "onnxruntime"))
    from auramask_rt.export.deployed import Deployed
    from auramask_rt.export.from_keras import keras_graph, keras_outputs

    deployed = Deployed(path, hints)
    metadata = deployed.examined()
    return Source("Keras", keras_graph(deployed), metadata, partial(keras_outputs, deployed))


def locate(source: str | Path) -> Path:
    """Find a path or a bundled defense, or download `hf://owner/repo` or `hf://owner/repo/file.keras`."""
    if not str(source).startswith(HUB_PREFIX):
        return defense_path(source)
    parts = str(source).removeprefix(HUB_PREFIX).strip("/").split("/")
    repo, file = "/".join(parts[:2]), "/".join(parts[2:])
    folder = download(repo, [file] if file else KERAS_FILES)
    archives = sorted(folder.glob(file) if file else folder.rglob("*.keras"))
    if not file and (folder / "model.weights.h5").exists():
        return folder
    if len(archives) != 1:
        raise AurartError(f"{source}: holds {len(archives)} Keras models; name one as {HUB_PREFIX}{repo}/FILE.keras")
    return archives[0]


def default_output(source: str | Path, precision: str | None) -> Path:
    """Name the ONNX file: beside a source file, or in the current folder for a download or a bundled defense."""
    path = Path(Path(source).name if str(source).startswith(HUB_PREFIX) else source)
    path = path.with_suffix(".onnx") if source in BUNDLED_DEFENSES else path
    if path.suffix == ".onnx":
        return path.with_name(f"{path.stem}-{precision or 'copy'}.onnx")
    path = path.resolve() if path.is_dir() else path
    return path.with_name(f"{path.name.removesuffix('.keras')}.onnx")
