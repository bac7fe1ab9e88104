"""A Keras defense as an FP32 ONNX graph."""

from typing import Any

import numpy as np
import onnx
import tensorflow as tf
from onnx import TensorProto, helper

from auramask_rt.export.convert import convert
from auramask_rt.export.deployed import Deployed
from auramask_rt.runtime.models.metadata import INPUT_NAME, OUTPUT_NAME


def keras_graph(deployed: Deployed) -> onnx.ModelProto:
    """tf2onnx converts the part in floats. The ends are added here, since it would move them.

    TensorRT allows uint8 only at a graph's very ends. And given pictures channels-last, tf2onnx leaves a transpose on
    every path from the input, while given planes it needs none.
    A face defense works on grey planes, which have no layout.
    """
    defense = deployed.defense
    inward, outward = ([0, 3, 1, 2], [0, 2, 3, 1]) if defense.gives_whole_frames else ([0, 1, 2, 3],) * 2
    signature = tf.TensorSpec([(None, *defense.input_shape)[axis] for axis in inward], tf.float32, "floats_in")

    def in_floats(images: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"floats_out": tf.transpose(deployed.ready_to_cast(tf.transpose(images, outward)), inward)}

    def step(operator: str, source: str, result: str, **attributes: Any) -> onnx.NodeProto:
        return helper.make_node(operator, [source], [result], f"make_{result}", **attributes)

    def turn(source: str, result: str, axes: list[int]) -> onnx.NodeProto:
        return (
            step("Identity", source, result) if axes == sorted(axes) else step("Transpose", source, result, perm=axes)
        )

    model = convert(in_floats, signature, deployed.source)
    model.graph.node.insert(0, step("Cast", INPUT_NAME, "levels_in", to=TensorProto.FLOAT))
    model.graph.node.insert(1, turn("levels_in", "floats_in", inward))
    model.graph.node.append(turn("floats_out", "levels_out", outward))
    model.graph.node.append(step("Cast", "levels_out", OUTPUT_NAME, to=TensorProto.UINT8))
    ends = [(INPUT_NAME, defense.input_shape), (OUTPUT_NAME, defense.output_shape)]
    for tensor, (name, shape) in zip((model.graph.input[0], model.graph.output[0]), ends, strict=True):
        tensor.CopyFrom(helper.make_tensor_value_info(name, TensorProto.UINT8, ["batch", *shape]))
    return model


def keras_outputs(deployed: Deployed, images: np.ndarray) -> np.ndarray:
    """Run the Keras network itself on uint8 inputs, one at a time."""
    return np.concatenate([deployed(image[None]).numpy() for image in images])
