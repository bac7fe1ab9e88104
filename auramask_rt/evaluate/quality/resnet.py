"""ResNet-18's stem and first three stages as an ONNX graph, so that measuring needs no training framework."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from auramask_rt.runtime.models.graph_builder import GraphBuilder

MEAN, STD = np.reshape([0.485, 0.456, 0.406, 0.229, 0.224, 0.225], (2, 1, 3, 1, 1))


def feature_graph(weights: dict[str, np.ndarray]) -> onnx.ModelProto:
    """Build the graph from RGB planes in [0, 1] to four feature maps. The `weights` have torchvision's names."""
    node = GraphBuilder()

    def convolve(x: str, kernel: str, norm: str, stride: int = 1) -> str:
        margin = weights[f"{kernel}.weight"].shape[-1] // 2
        x = node("Conv", x, weights[f"{kernel}.weight"], strides=[stride] * 2, pads=[margin] * 4)
        statistics = (weights[f"{norm}.{name}"] for name in ("weight", "bias", "running_mean", "running_var"))
        return node("BatchNormalization", x, *statistics)

    def block(x: str, name: str, stride: int) -> str:
        shortcut = convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride) if stride > 1 else x
        x = node("Relu", convolve(x, f"{name}.conv1", f"{name}.bn1", stride))
        return node("Relu", node("Add", convolve(x, f"{name}.conv2", f"{name}.bn2"), shortcut))

    features = [node("Relu", convolve(node("Div", node("Sub", "images", MEAN), STD), "conv1", "bn1", 2))]
    x = node("MaxPool", features[0], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in (1, 2, 3):
        x = block(block(x, f"layer{stage}.0", 1 if stage == 1 else 2), f"layer{stage}.1", 1)
        features.append(x)
    images = helper.make_tensor_value_info("images", TensorProto.FLOAT, ["batch", 3, "height", "width"])
    return node.model(
        [images], [helper.make_tensor_value_info(each, TensorProto.FLOAT, [None] * 4) for each in features]
    )
