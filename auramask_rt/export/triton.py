"""A model in the layout of a Triton Inference Server repository."""

import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from auramask_rt.runtime.backends.base import TensorSpec
from auramask_rt.runtime.defenses import defense_for
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.files import atomic_path
from auramask_rt.runtime.models.metadata import INPUT_NAME, OUTPUT_NAME, Metadata

PLATFORMS = {".onnx": ("onnxruntime_onnx", "model.onnx"), ".engine": ("tensorrt_plan", "model.plan")}
DATA_TYPES = {"uint8": "TYPE_UINT8", "float32": "TYPE_FP32"}


def model_folder(repository: Path, name: str) -> Path:
    """Name a model's folder. One that exists is refused, since its configuration may have been tuned by hand."""
    if (folder := repository / name).exists():
        raise AurartError(f"{folder}: exists already. Move it, or choose another repository.")
    return folder


def write_triton_model(folder: Path, model: Path, metadata: Metadata) -> None:
    """Write a defense's ONNX file or engine, and its configuration, as version 1 of the model `folder`."""
    defense, uint8 = defense_for(metadata), np.dtype(np.uint8)
    inputs = {INPUT_NAME: TensorSpec(uint8, defense.input_shape)}
    outputs = {OUTPUT_NAME: TensorSpec(uint8, defense.output_shape)}
    write_triton_graph(folder, model, inputs, outputs, metadata.engine.max_batch)


def write_triton_graph(
    folder: Path, model: Path, inputs: Mapping[str, TensorSpec], outputs: Mapping[str, TensorSpec], max_batch: int = 0
) -> None:
    """Do so for any graph. With a `max_batch`, the shapes leave out the batch axis. With none, they are whole."""
    platform, file_name = PLATFORMS[model.suffix]
    lines = [f'platform: "{platform}"', f"max_batch_size: {max_batch}"]
    lines += [
        f'{side} {{ name: "{name}" data_type: {DATA_TYPES[spec.dtype.name]} dims: {list(spec.shape)} }}'
        for side, tensors in (("input", inputs), ("output", outputs))
        for name, spec in tensors.items()
    ]
    lines += ["dynamic_batching { }"] if max_batch else []
    with atomic_path(folder / "1" / file_name) as partial:
        shutil.copyfile(model, partial)
    with atomic_path(folder / "config.pbtxt") as partial:
        partial.write_text("\n".join(lines) + "\n")
