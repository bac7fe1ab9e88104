"""Reads ONNX graphs and converts their precision. It needs the `onnx` package, but only when it is called."""

from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from auramask_rt.runtime.errors import AurartError, require_extra
from auramask_rt.runtime.models.metadata import METADATA_KEY, Metadata
from auramask_rt.runtime.models.properties import RunSettings

if TYPE_CHECKING:
    from onnx import ModelProto

# A tensor whose largest magnitude is outside this range would overflow in FP16, or lose more than rounding does.
FP16_RANGE = (2.0**-14, 65504.0)


def load_graph(path: Path) -> "ModelProto":
    """Load any ONNX file as it is stored. Weights in other files are not followed."""
    require_extra("onnx", "onnx")
    import onnx
    from google.protobuf.message import DecodeError

    try:
        return onnx.load_model_from_string(path.read_bytes())
    except DecodeError as error:
        raise AurartError(f"{path}: not a usable ONNX model ({error})") from error


def graph_properties(model: "ModelProto") -> dict[str, str]:
    """Return the model's metadata properties."""
    return {entry.key: entry.value for entry in model.metadata_props}


def read_graph(path: Path) -> tuple["ModelProto", Metadata]:
    """Load a defense's graph, with any compressed weights expanded to FP32, and its metadata."""
    model = load_graph(path)
    return expand_weights(model), Metadata.from_json(graph_properties(model).get(METADATA_KEY), path)


def compress_weights(model: "ModelProto", min_values: int = 256) -> "ModelProto":
    """Return a copy that stores each large FP32 weight as FP16, followed by a Cast to FP32.

    The file halves, and the graph still computes in FP32, since runtimes fold the casts as they load it.

    Args:
        min_values: smaller tensors stay exact. They are biases, scales and coordinates, and would save little.
    """
    from onnx import TensorProto, helper, numpy_helper

    copy = deepcopy(model)
    inputs = {each.name for each in copy.graph.input}
    for tensor in copy.graph.initializer:
        if tensor.data_type != TensorProto.FLOAT or tensor.name in inputs:
            continue
        values, stored_name = numpy_helper.to_array(tensor), f"{tensor.name}.fp16"
        if values.size >= min_values and FP16_RANGE[0] <= np.abs(values).max() <= FP16_RANGE[1]:
            copy.graph.node.insert(0, helper.make_node("Cast", [stored_name], [tensor.name], to=TensorProto.FLOAT))
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), stored_name))
    return copy


def expand_weights(model: "ModelProto") -> "ModelProto":
    """Undo `compress_weights`: fold each Cast of an FP16 weight into an FP32 weight.

    The result computes the same values. It is `model` itself where there is nothing to fold, and otherwise a copy.
    """
    from onnx import TensorProto, helper, numpy_helper

    halves = {tensor.name: tensor for tensor in model.graph.initializer if tensor.data_type == TensorProto.FLOAT16}
    casts = {
        node.output[0]: node.input[0]
        for node in model.graph.node
        if node.op_type == "Cast"
        and node.input[0] in halves
        and helper.get_node_attr_value(node, "to") == TensorProto.FLOAT
    }
    if not casts:
        return model
    nodes = [node for node in model.graph.node if casts.keys().isdisjoint(node.output)]
    unused = set(casts.values()) - {name for node in nodes for name in node.input}
    copy = deepcopy(model)
    del copy.graph.node[:], copy.graph.initializer[:]
    copy.graph.node.extend(nodes)
    copy.graph.initializer.extend(tensor for tensor in model.graph.initializer if tensor.name not in unused)
    copy.graph.initializer.extend(
        numpy_helper.from_array(numpy_helper.to_array(halves[stored]).astype(np.float32), name)
        for name, stored in casts.items()
    )
    return copy


def remove_output_identities(model: "ModelProto") -> None:
    """Remove, in place, each Identity that only gives an output its name. The node before it takes the name."""
    nodes, outputs = model.graph.node, {each.name for each in model.graph.output}
    for identity in [node for node in nodes if node.op_type == "Identity" and node.output[0] in outputs]:
        (old,), (new,) = identity.input, identity.output
        if old in outputs or not any(old in node.output for node in nodes):
            continue
        nodes.remove(identity)
        for node in nodes:
            for names in (node.input, node.output):
                names[:] = [new if name == old else name for name in names]


def engine_graph(model: "ModelProto", settings: Metadata | RunSettings) -> "ModelProto":
    """Return the graph that TensorRT is given. It is `model` itself where that needs no change."""
    if settings.precision == "int8":
        return _symmetric(model)
    return half_precision(model) if settings.precision != settings.engine.precision else expand_weights(model)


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
    """Return a copy of the FP32 `model` that computes in FP16. Its inputs and outputs keep their types."""
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    # A mean over a whole crop would overflow or lose its small terms in FP16.
    in_fp32 = ["ReduceMean", "GlobalAveragePool"]
    half = convert_float_to_float16(expand_weights(model), keep_io_types=True, op_block_list=in_fp32)
    OnnxModel.graph_topological_sort(half.graph)
    return half
