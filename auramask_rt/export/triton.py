"""A model in the layout of a Triton Inference Server repository."""

import shutil
from pathlib import Path

from auramask_rt.runtime.defenses import defense_for
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.files import atomic_path
from auramask_rt.runtime.models.metadata import INPUT_NAME, OUTPUT_NAME, Metadata

PLATFORMS = {".onnx": ("onnxruntime_onnx", "model.onnx"), ".engine": ("tensorrt_plan", "model.plan")}


def model_folder(repository: Path, name: str) -> Path:
    """Name a model's folder. One that exists is refused, since its configuration may have been tuned by hand."""
    if (folder := repository / name).exists():
        raise AurartError(f"{folder}: exists already. Move it, or choose another repository.")
    return folder


def write_triton_model(folder: Path, model: Path, metadata: Metadata) -> None:
    """Write an ONNX file or an engine, and its configuration, as version 1 of the model `folder`."""
    (platform, file_name), defense = PLATFORMS[model.suffix], defense_for(metadata)
    with atomic_path(folder / "1" / file_name) as partial:
        shutil.copyfile(model, partial)
    with atomic_path(folder / "config.pbtxt") as partial:
        partial.write_text(
            f'platform: "{platform}"\n'
            f"max_batch_size: {metadata.engine.max_batch}\n"
            f'input {{ name: "{INPUT_NAME}" data_type: TYPE_UINT8 dims: {list(defense.input_shape)} }}\n'
            f'output {{ name: "{OUTPUT_NAME}" data_type: TYPE_UINT8 dims: {list(defense.output_shape)} }}\n'
            "dynamic_batching { }\n"
        )
