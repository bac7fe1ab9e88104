"""The bundled recogniser's architecture as two ONNX graphs: its forward pass, and that with its backward pass.

The backward pass is ordinary operators, so that every backend can take gradient steps with no training framework.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper

from auramask_rt.runtime.faces.alignment import INNER_SIZE
from auramask_rt.runtime.models.graph_builder import GraphBuilder
from auramask_rt.train.networks.recogniser import EMBEDDING_SIZE, INPUT_SCALE, NAME, STAGES, TOP_WIDTH

Weights = list[tuple[np.ndarray, np.ndarray]]
SHAPES = {"image": [3, INNER_SIZE, INNER_SIZE], "direction": [EMBEDDING_SIZE]}
SHAPES |= {"embedding": SHAPES["direction"], "gradient": SHAPES["image"]}
TOP_SIZE = INNER_SIZE >> len(STAGES)


def embedding_graph(weights: Weights) -> onnx.ModelProto:
    """Make the graph from `image`, RGB planes in [0, 1], to an `embedding` that is not yet of unit length."""
    passes = _Passes(weights)
    return passes.model(["image"], embedding=passes.forward())


def gradient_graph(weights: Weights, emphasis: np.ndarray) -> onnx.ModelProto:
    """Make the graph that gives the unit `embedding`, and the `gradient` in `image` of its product with `direction`.

    The gradient takes the embedding's length for a constant. Steps down a true cosine also shorten the embedding,
    which carries over less well to other recognisers.

    Args:
        emphasis: the weight of each of the embedding's axes in that product.
    """
    passes = _Passes(weights)
    node, raw = passes.node, passes.forward()
    length = node("Sqrt", node("ReduceSum", node("Mul", raw, raw), [1]))
    embedding = node("Div", raw, length)
    slope = node("Div", node("Mul", "direction", emphasis.astype(np.float32)), length)
    return passes.model(["image", "direction"], embedding=embedding, gradient=passes.backward(slope))


class _Passes:
    """The forward pass stacks up what the backward pass needs, and that takes it off again in reverse."""

    def __init__(self, weights: Weights) -> None:
        self.node = GraphBuilder()
        *convolutions, (dense, self._dense_bias) = weights
        self._dense, self._waiting = self.node.constant(dense), iter(convolutions)
        self._kernels: list[tuple[str, int, int]] = []
        self._activations: list[tuple[str, str]] = []

    def forward(self) -> str:
        node = self.node
        x = node("Mul", node("Sub", "image", 0.5), INPUT_SCALE)
        for _, blocks in STAGES:
            x = self._activate(self._convolve(x, stride=2))
            for _ in range(blocks):
                x = self._activate(node("Add", self._convolve(self._activate(self._convolve(x))), x))
        top = node("Transpose", self._activate(self._convolve(x)), perm=[0, 2, 3, 1])
        return node("Gemm", node("Flatten", top), self._dense, self._dense_bias)

    def backward(self, slope: str) -> str:
        node = self.node
        slope = node("Reshape", node("Gemm", slope, self._dense, transB=1), [-1, TOP_SIZE, TOP_SIZE, TOP_WIDTH])
        slope = self._back_through_convolution(
            self._back_through_activation(node("Transpose", slope, perm=[0, 3, 1, 2]))
        )
        for _, blocks in reversed(STAGES):
            for _ in range(blocks):
                slope = self._back_through_activation(slope)
                inner = self._back_through_activation(self._back_through_convolution(slope))
                slope = node("Add", self._back_through_convolution(inner), slope)
            slope = self._back_through_convolution(self._back_through_activation(slope))
        return node("Mul", slope, INPUT_SCALE)

    def model(self, inputs: list[str], **outputs: str) -> onnx.ModelProto:
        self.node.nodes += [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        ends = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", *SHAPES[name]]) for name in names]
            for names in (inputs, outputs)
        )
        model = self.node.model(*ends)
        model.graph.name = NAME
        return model

    def _convolve(self, x: str, stride: int = 1) -> str:
        kernel, bias = next(self._waiting)
        name = self.node.constant(kernel.transpose(3, 2, 0, 1))
        self._kernels.append((name, len(kernel), stride))
        return self.node("Conv", x, name, bias, strides=[stride] * 2, pads=_padding(len(kernel), stride))

    def _activate(self, x: str) -> str:
        gate = self.node("Sigmoid", x)
        self._activations.append((gate, self.node("Mul", x, gate)))
        return self._activations[-1][1]

    def _back_through_convolution(self, slope: str) -> str:
        node, (kernel, size, stride) = self.node, self._kernels.pop()
        if stride > 1:
            return node("ConvTranspose", slope, kernel, strides=[stride] * 2, pads=_padding(size, stride))
        # A plain convolution is the quicker. Runtimes turn the kernel round as they load, so the file holds it once.
        flipped = node("Slice", kernel, [-1, -1], [-size - 1] * 2, [2, 3], [-1, -1])
        return node("Conv", slope, node("Transpose", flipped, perm=[1, 0, 2, 3]), pads=_padding(size, stride))

    def _back_through_activation(self, slope: str) -> str:
        node, (gate, result) = self.node, self._activations.pop()
        return node("Mul", slope, node("Sub", node("Add", gate, result), node("Mul", gate, result)))


def _padding(size: int, stride: int) -> list[int]:
    """Keras's "same", which at a stride of 2 pads only the far sides."""
    return [(size - stride) // 2] * 2 + [size // 2] * 2
