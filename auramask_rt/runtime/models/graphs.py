"""A defense's ONNX graph as something to change. Only this needs the `onnx` package, and only when it is called."""

from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from auramask_rt.runtime.errors import AurartError, require_extra
from auramask_rt.runtime.models.metadata import METADATA_KEY, Metadata

if TYPE_CHECKING:
    from onnx import ModelProto


def read_graph(path: Path) -> tuple["ModelProto", Metadata]:
    require_extra("onnx", "onnx")
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except DecodeError as error:
        raise AurartError(f"{path}: not a usable ONNX model ({error})") from error
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    return model, Metadata.from_json(metadata.get(METADATA_KEY), path)


def engine_graph(model: "ModelProto", metadata: Metadata) -> "ModelProto":
    """The graph that TensorRT is given. It is `model` itself where that needs no change."""
    if metadata.precision == "int8":
        return _symmetric(model)
    return half_precision(model) if metadata.precision != metadata.engine.precision else model


def _symmetric(model: "ModelProto") -> "ModelProto":
    """A copy whose INT8 ranges are widened to be symmetric about zero, the only kind that TensorRT takes.

    The stored graph keeps unsigned ranges: they are a bit finer, and OpenVINO gets signed ones wrong.
    """
    from onnx import numpy_helper

    copy = deepcopy(model)
    tensors = {tensor.name: tensor for tensor in copy.graph.initializer}
    for names in {tuple(node.input[1:]) for node in copy.graph.node if node.op_type == "QuantizeLinear"}:
        step, zero = (numpy_helper.to_array(tensors[name]).item() for name in names)
        widened = np.float32(step * max(zero, 255 - zero) / 127), np.int8(0)
        for name, value in zip(names, widened, strict=True):
            tensors[name].CopyFrom(numpy_helper.from_array(np.array(value), name))
    del copy.graph.value_info[:]  # they name the old type
    return copy


def half_precision(model: "ModelProto") -> "ModelProto":
    """A copy of the FP32 `model` in FP16, with the same input and output."""
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    # A mean over a whole crop would overflow or lose its small terms in FP16.
    half = convert_float_to_float16(model, keep_io_types=True, op_block_list=["ReduceMean", "GlobalAveragePool"])
    OnnxModel.graph_topological_sort(half.graph)
    return half
