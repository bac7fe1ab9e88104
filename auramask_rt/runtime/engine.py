"""Builds FP16 TensorRT engines. It is part of the runtime because an engine is made on the machine that runs it."""

import json
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from auramask_rt.runtime.backends.base import CROP_SHAPE, MAX_BATCH
from auramask_rt.runtime.description import INPUT_NAME, METADATA_KEY
from auramask_rt.runtime.errors import AurartError, require_extra

# TensorRT-RTX has nearly the same API, and builds with no GPU.
LIBRARIES = ("tensorrt", "tensorrt_rtx")
NOT_INSTALLED = (
    "neither TensorRT nor TensorRT-RTX is installed. "
    'In the project\'s folder, run: pip install ".[tensorrt-rtx]" (or ".[tensorrt]")'
)


def installed_libraries() -> list[str]:
    return [name for name in LIBRARIES if find_spec(name)]


@cache
def load_tensorrt() -> tuple[Any, Any]:
    """The TensorRT module, and the one logger that it allows a process."""
    if not (libraries := installed_libraries()):
        raise AurartError(NOT_INSTALLED)
    try:
        trt = import_module(libraries[0])
    except (ImportError, OSError) as error:
        raise AurartError(f"{libraries[0]} is installed but does not load ({error})") from error
    return trt, trt.Logger(trt.Logger.ERROR)


def library_version() -> str:
    trt, _ = load_tensorrt()
    return f"{trt.__name__} {trt.__version__}"


def half_precision(path: Path) -> Any:
    """The ONNX model at `path` in FP16, with the same input and output. TensorRT 11 takes precision from the graph."""
    require_extra("tensorrt-rtx", "onnx")
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    # A mean over a whole crop would overflow or lose its small terms in FP16.
    model = convert_float_to_float16(
        onnx.load(path), keep_io_types=True, op_block_list=["ReduceMean", "GlobalAveragePool"]
    )
    OnnxModel.graph_topological_sort(model.graph)
    return model


def build_engine(path: Path) -> bytes:
    """A plain TensorRT plan for the defense at `path`. The network's name carries its description."""
    trt, logger = load_tensorrt()
    model = half_precision(path)
    try:
        builder = trt.Builder(logger)
    except (TypeError, RuntimeError) as error:
        raise AurartError(
            f"{library_version()} can't start; it needs an NVIDIA GPU and its driver ({error})"
        ) from error
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(model.SerializeToString()):
        raise AurartError(f"{path}: {library_version()} can't parse it: {parser.get_error(0)}")
    description = next(entry.value for entry in model.metadata_props if entry.key == METADATA_KEY)
    network.name = json.dumps(
        {METADATA_KEY: json.loads(description), "precision": "fp16", "library": library_version()}
    )
    profile = builder.create_optimization_profile()
    profile.set_shape(INPUT_NAME, (1, *CROP_SHAPE), (1, *CROP_SHAPE), (MAX_BATCH, *CROP_SHAPE))
    config = builder.create_builder_config()
    if (
        config.add_optimization_profile(profile) < 0
        or (plan := builder.build_serialized_network(network, config)) is None
    ):
        raise AurartError(f"{path}: {library_version()} could not build an engine from it")
    return bytes(plan)
