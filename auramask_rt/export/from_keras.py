"""A Keras defense as an FP32 ONNX graph."""

import numpy as np
import onnx
import tensorflow as tf
from onnx import TensorProto, helper

from auramask_rt.export.convert import convert
from auramask_rt.export.deployed import Deployed
from auramask_rt.runtime.description import INPUT_NAME, OUTPUT_NAME


def keras_graph(deployed: Deployed) -> onnx.ModelProto:
    description = deployed.description
    signature = tf.TensorSpec((None, *description.input_shape), tf.float32, "levels_in")
    model = convert(lambda images: {"levels_out": deployed.ready_to_cast(images)}, signature, deployed.source)
    # TensorRT allows uint8 only at a graph's very ends, and tf2onnx would move the transposes outside the casts.
    model.graph.node.insert(0, helper.make_node("Cast", [INPUT_NAME], ["levels_in"], "cast_in", to=TensorProto.FLOAT))
    model.graph.node.append(helper.make_node("Cast", ["levels_out"], [OUTPUT_NAME], "cast_out", to=TensorProto.UINT8))
    ends = [(INPUT_NAME, description.input_shape), (OUTPUT_NAME, description.output_shape)]
    for tensor, (name, shape) in zip((model.graph.input[0], model.graph.output[0]), ends, strict=True):
        tensor.CopyFrom(helper.make_tensor_value_info(name, TensorProto.UINT8, ["batch", *shape]))
    return model


def keras_outputs(deployed: Deployed, images: np.ndarray) -> np.ndarray:
    return np.concatenate([deployed(image[None]).numpy() for image in images])
