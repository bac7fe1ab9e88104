"""INT8 quantisation, as the quantise and dequantise nodes that ONNX Runtime, OpenVINO and TensorRT all read."""

import logging
from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

CONVOLUTIONS = ("Conv", "ConvTranspose")


class _Calibration(CalibrationDataReader):
    def __init__(self, name: str, images: Iterable[np.ndarray]) -> None:
        self._feeds = ({name: image[None]} for image in images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def quantised(model: onnx.ModelProto, images: np.ndarray) -> onnx.ModelProto:
    """A copy of the FP32 defense `model` in INT8, with ranges taken from its work on `images`."""
    return _quantised(
        model,
        images,
        op_types_to_quantize=[*CONVOLUTIONS, "Relu"],
        nodes_to_exclude=_delicate(model),
        # TensorRT takes no quantised bias, and its signed ranges can't stand in for a ReLU.
        extra_options={"QuantizeBias": False, "QDQKeepRemovableActivations": True},
    )


def quantised_detector(model: onnx.ModelProto, images: Iterable[np.ndarray]) -> onnx.ModelProto:
    """Return an INT8 copy of a detector, for CPUs. Its 7-bit weights can't overflow on one without VNNI."""
    scaling = [node.name for node in model.graph.node[:2]]
    heads = [node.name for node in model.graph.node if node.op_type == "Conv" and "head_" in node.name]
    operators = ["Conv", "Relu", "Add", "Resize"]
    left_out = [*scaling, *heads, *_delicate(model)]
    return _quantised(model, images, op_types_to_quantize=operators, nodes_to_exclude=left_out, reduce_range=True)


def _quantised(model: onnx.ModelProto, images: Iterable[np.ndarray], **options: Any) -> onnx.ModelProto:
    with TemporaryDirectory() as folder:
        source, result = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
        onnx.save(model, source)
        logging.disable(logging.WARNING)  # advice about a step that tf2onnx has done
        try:
            feeds = _Calibration(model.graph.input[0].name, images)
            quantize_static(source, result, feeds, per_channel=True, activation_type=QuantType.QUInt8, **options)
        finally:
            logging.disable(logging.NOTSET)
        return onnx.load(result)


def _delicate(model: onnx.ModelProto) -> list[str]:
    """The convolutions at the network's two ends, whose few channels cost little and carry the picture itself."""
    shapes = {tensor.name: tensor.dims for tensor in model.graph.initializer}
    nodes = (node for node in model.graph.node if node.op_type in CONVOLUTIONS)
    return [node.name for node in nodes if min(shapes.get(node.input[1], [0])[:2]) <= 4]


def dequantised(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return a float copy of an INT8 `model` with the same weights, which every library runs alike."""
    copy = deepcopy(model)
    stored: dict[str, Any] = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    del copy.graph.node[:], copy.graph.value_info[:]
    for node in model.graph.node:
        if node.op_type not in ("QuantizeLinear", "DequantizeLinear"):
            copy.graph.node.append(node)
            continue
        values, step, zero = stored.get(node.input[0]), stored[node.input[1]], stored[node.input[2]]
        if values is None:
            # A range that starts at zero has taken the place of a ReLU.
            is_relu = node.op_type == "QuantizeLinear" and zero.dtype == np.uint8 and not zero
            copy.graph.node.append(helper.make_node("Relu" if is_relu else "Identity", node.input[:1], node.output))
            continue
        axis = next((each.i for each in node.attribute if each.name == "axis"), 1)
        shape = [-1 if index == axis else 1 for index in range(values.ndim)]
        weights = (values.astype(np.float32) - zero.reshape(shape)) * step.reshape(shape)
        copy.graph.initializer.append(numpy_helper.from_array(weights.astype(np.float32), node.output[0]))
    return copy
