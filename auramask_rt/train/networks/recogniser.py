"""The bundled recogniser: a plain residual network on the inner face. It is also a face defense's encoder.

Its convolutions are all dense, since a CPU differentiates those three times as fast as depthwise ones.
"""

from pathlib import Path

import keras
import numpy as np
import onnx
from keras import layers

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.alignment import INNER_SIZE
from auramask_rt.runtime.models.graphs import expand_weights, load_graph
from auramask_rt.train.targets.onnx_operators import Tensor

NAME = "recogniser"
# Each stage halves the size. It has this width, and this many residual blocks.
STAGES = ((32, 0), (64, 1), (128, 2), (192, 1))
TOP_WIDTH, EMBEDDING_SIZE = 128, 256
INPUT_SCALE = 4.0


def encode(inner_faces: Tensor, *, frozen: bool = False) -> list[Tensor]:
    """Return each stage's features and then the top's, for RGB in [0, 1].

    A `frozen` encoder has its batch norm folded into its convolutions, as `folded_weights` gives them.
    """
    names = (f"encoder_{index}" for index in range(100))

    def convolve(x: Tensor, width: int, kernel: int = 3, stride: int = 1) -> Tensor:
        name = next(names)
        x = layers.Conv2D(width, kernel, stride, "same", use_bias=frozen, trainable=not frozen, name=name)(x)
        return x if frozen else layers.BatchNormalization(momentum=0.98, name=f"{name}_norm")(x)

    def activate(x: Tensor) -> Tensor:
        return layers.Activation("silu")(x)

    x, features = layers.Rescaling(INPUT_SCALE, -INPUT_SCALE / 2)(inner_faces), []
    for width, blocks in STAGES:
        x = activate(convolve(x, width, stride=2))
        for _ in range(blocks):
            x = activate(layers.Add()([x, convolve(activate(convolve(x, width)), width)]))
        features.append(x)
    return [*features, activate(convolve(x, TOP_WIDTH, kernel=1))]


def build_recogniser() -> keras.Model:
    """Build the network, from RGB inner faces in [0, 1] to embeddings that are not yet of unit length."""
    images = keras.Input((INNER_SIZE, INNER_SIZE, 3), name="images")
    embeddings = layers.Dense(EMBEDDING_SIZE, name="embedding")(layers.Flatten()(encode(images)[-1]))
    return keras.Model(images, embeddings, name=NAME)


def folded_weights(network: keras.Model) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the kernel and bias of each convolution in order, with its batch norm folded in, and the dense layer's."""
    weights = []
    for index in range(sum(isinstance(layer, layers.Conv2D) for layer in network.layers)):
        (kernel,), norm = (
            network.get_layer(f"encoder_{index}").get_weights(),
            network.get_layer(f"encoder_{index}_norm"),
        )
        scale, shift, mean, variance = norm.get_weights()
        factor = scale / np.sqrt(variance + np.float32(norm.epsilon))
        weights.append((kernel * factor, shift - mean * factor))
    return [*weights, tuple(network.get_layer("embedding").get_weights())]


def exported_weights(path: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    """Read `folded_weights` back from the ONNX file that `aurart recogniser export` wrote."""
    graph = expand_weights(load_graph(path)).graph
    if graph.name != NAME:
        raise AurartError(f"{path}: an encoder is a recogniser from `aurart recogniser export`")
    values = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    weights = [[values[name] for name in node.input[1:]] for node in graph.node if node.op_type in ("Conv", "Gemm")]
    return [(kernel.transpose(2, 3, 1, 0) if kernel.ndim == 4 else kernel, bias) for kernel, bias in weights]
