"""Runs a frozen ONNX network in `keras.ops`, so that gradients reach its input on any backend."""

import tempfile
from pathlib import Path
from typing import Any

import onnx
from keras import ops

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.models.graphs import expand_weights, load_graph
from auramask_rt.runtime.models.sessions import CPU, onnxruntime
from auramask_rt.train.targets.onnx_operators import FROM_ONNX, OPERATORS, Tensor

LARGE_KERNEL = 500_000


class FrozenNetwork:
    """An ONNX graph that takes pictures, as a function of a channels-last batch."""

    def __init__(self, path: Path, dtype: str = "float32") -> None:
        """`dtype` is that of the convolutions, if none is depthwise. All other arithmetic stays in FP32."""
        model = expand_weights(load_graph(path))
        graph = (_simplified(model) if _unknown(model.graph) else model).graph
        if unknown := _unknown(graph):
            raise AurartError(f"{path}: can't train against it: unsupported ONNX operators {', '.join(unknown)}")
        self._constants = {item.name: onnx.numpy_helper.to_array(item) for item in graph.initializer}
        # On a CPU, depthwise convolutions are slower in BF16 than in FP32.
        is_depthwise = any(item.name == "group" and item.i > 1 for node in graph.node for item in node.attribute)
        self._dtype = "float32" if is_depthwise else dtype
        for name in {node.input[1] for node in graph.node if node.op_type == "Conv"}:
            kernel = self._constants[name].transpose(2, 3, 1, 0)
            # An array is written into each traced graph, and copied by every pass over it. A tensor is shared.
            self._constants[name] = ops.convert_to_tensor(kernel) if kernel.size > LARGE_KERNEL else kernel
        pictures = next(item for item in graph.input if item.name not in self._constants)
        self._input, self._takes_planes = pictures.name, pictures.type.tensor_type.shape.dim[1].dim_value == 3
        self._outputs = [each.name for each in graph.output]
        self._nodes = [
            (node.op_type, list(node.input), node.output[0], {item.name: _value(item) for item in node.attribute})
            for node in graph.node
        ]

    def __call__(self, images: Tensor) -> list[Tensor]:
        held = images if self._takes_planes else ops.transpose(images, FROM_ONNX)
        values: dict[str, Tensor] = {"": None, **self._constants, self._input: held}
        for operator, inputs, output, attributes in self._nodes:
            operands = [values[name] for name in inputs]
            if operator == "Conv" and self._dtype != "float32":
                operands[:2] = (ops.cast(each, self._dtype) for each in operands[:2])
            values[output] = OPERATORS[operator](attributes, *operands)
        return [values[name] for name in self._outputs]


def _unknown(graph: onnx.GraphProto) -> list[str]:
    return sorted({node.op_type for node in graph.node} - OPERATORS.keys())


def _simplified(model: onnx.ModelProto) -> onnx.ModelProto:
    """Exporters leave arithmetic on shapes in a graph. For a batch of one, ONNX Runtime works it out and drops it."""
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(Path(folder, "simplified.onnx"))
        onnxruntime.InferenceSession(model.SerializeToString(), options, [CPU])
        return onnx.load(options.optimized_model_filepath)


def _value(attribute: onnx.AttributeProto) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    # Keras on JAX takes sizes as tuples only.
    return tuple(value) if isinstance(value, list) else value
