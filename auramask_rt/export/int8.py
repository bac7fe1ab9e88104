"""INT8 quantisation, as the quantise and dequantise nodes that ONNX Runtime, OpenVINO and TensorRT all read."""

import logging
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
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
