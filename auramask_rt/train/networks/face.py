"""The face defense: a decoder behind the frozen recogniser, which gives the variables of `runtime.defenses.fields`.

The fields carry no colour, so a grey picture stays grey.
"""

from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from auramask_rt.runtime.defenses.fields import ACROSS, VARIABLES, expand, guides
from auramask_rt.runtime.defenses.keys import KEY_BYTES, key_direction
from auramask_rt.runtime.faces.alignment import CROP_SIZE
from auramask_rt.train.networks.architectures import body
from auramask_rt.train.networks.blocks import GATED
from auramask_rt.train.networks.imaging import INNER_MARGINS, fields_to_change, grey
from auramask_rt.train.networks.recogniser import EMBEDDING_SIZE, encode, exported_weights
from auramask_rt.train.recipe import Architecture
from auramask_rt.train.targets.onnx_operators import TO_ONNX, Tensor

# What the ends of the exported graph's 8-bit output stand for.
OUTPUT_BOUNDS = {
    "warp": sum(each.reach for each in VARIABLES if each.field == ACROSS),
    "shade": 0.45,
    "contrast": 0.0,
    "residual": 0.0,
}
# The losses leave a change that is too weak for recognisers which were not trained against.
NETWORK_STRENGTH = 1.35


@keras.saving.register_keras_serializable("aurart")
class SplitKey(layers.Layer):
    """Takes apart what the runtime's `with_key` joined, into the picture and its key in [-1, 1]."""

    def call(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        return inputs[..., :3], inputs[:, 0, :KEY_BYTES, 3] * 2 - 1


@keras.saving.register_keras_serializable("aurart")
class AddPosition(layers.Layer):
    """Adds a learned bias for each place: crops are aligned, so the place tells an eye from a cheek."""

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.position = self.add_weight(shape=input_shape[1:], initializer="zeros", name="position")

    def call(self, x: Tensor) -> Tensor:
        return x + self.position


@keras.saving.register_keras_serializable("aurart")
class EmbeddingSlopes(layers.Layer):
    """Gives the slopes, in the recogniser's top features, toward the face's own embedding and toward its key's.

    They are the first step of a backward pass, and tell the decoder which way to go. The input is the top features,
    and the key if there is one.
    """

    def build(self, shapes: list[tuple[int, ...]]) -> None:
        features = int(np.prod(shapes[0][1:]))
        self.kernel = self.add_weight(shape=(features, EMBEDDING_SIZE), trainable=False, name="kernel")
        self.bias = self.add_weight(shape=(EMBEDDING_SIZE,), trainable=False, name="bias")

    def call(self, inputs: list[Tensor]) -> list[Tensor]:
        top, *keys = inputs
        raw = ops.matmul(ops.reshape(top, (-1, self.kernel.shape[0])), self.kernel) + self.bias
        embedding = raw / ops.sqrt(ops.sum(raw * raw, axis=-1, keepdims=True) + 1e-4)
        directions = [embedding, *(key_direction(ops, key, embedding) for key in keys)]
        # With the kernel on the left, an exported graph holds it once.
        slopes = (ops.transpose(ops.matmul(self.kernel, ops.transpose(each))) for each in directions)
        return [ops.reshape(each, (-1, *top.shape[1:])) for each in slopes]


@keras.saving.register_keras_serializable("aurart")
class HiddenChange(layers.Layer):
    """Turns the inner face and a raw head for each variable into the change: shifts, gain and offset for the crop.

    Args:
        size_weight: the weight of the variables' mean square in the training loss.
    """

    def __init__(self, size_weight: float, **layer_options: Any) -> None:
        super().__init__(**layer_options)
        self.size_weight = size_weight

    def call(self, inputs: list[Tensor], training: bool = False) -> Tensor:
        inner, *heads = inputs
        values = [ops.tanh(_as_plane(head)) for head in heads]
        if training:
            self.add_loss(self.size_weight * sum(ops.mean(each * each) for each in values) / len(values))
        return fields_to_change(expand(ops, values, guides(ops, grey(inner))))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "size_weight": self.size_weight}


def _as_plane(head: Tensor) -> Tensor:
    """A head that is coarser than its grid has a channel for each cell of a block."""
    side, block = head.shape[1], round(head.shape[-1] ** 0.5)
    # ONNX holds the head channels-first, so in an exported graph this transpose cancels another.
    cells = ops.reshape(ops.transpose(head, TO_ONNX), (-1, block, block, side, side))
    return ops.reshape(ops.transpose(cells, (0, 3, 1, 4, 2)), (-1, side * block, side * block))


def build_face_network(arch: Architecture, encoder: Path, *, keyed: bool, size_weight: float = 0.0) -> keras.Model:
    """Build the network from RGB crops in [0, 1], with a channel for their keys if `keyed`, to their changes.

    Args:
        arch: the decoder.
        encoder: the ONNX file of a recogniser from `aurart recogniser export`.
    """
    inputs = keras.Input((CROP_SIZE, CROP_SIZE, 4 if keyed else 3), name="images")
    images, *keys = SplitKey(dtype="float32")(inputs) if keyed else (inputs,)
    inner = layers.Cropping2D(INNER_MARGINS, dtype="float32")(images)
    *skips, deepest, top = encode(inner, frozen=True)
    gate = layers.Conv2D(top.shape[-1], 1, activation="sigmoid")(top)
    slopes = EmbeddingSlopes(dtype="float32", name="encoder_top")([top, *keys])
    slopes = [
        layers.Multiply()([layers.BatchNormalization(momentum=0.98, epsilon=1e-6)(each), gate]) for each in slopes
    ]
    x = AddPosition()(GATED.convolve(layers.Concatenate()([*slopes, deepest]), arch.widths[-1], kernel=1))
    decoder = body(arch, GATED)
    decoded = decoder.decode([*skips, decoder.block(x, x, len(skips))], lambda x, _: AddPosition()(x))
    heads = []
    for index, variable in enumerate(VARIABLES):
        features = next(each for each in decoded if each.shape[1] <= variable.grid)
        cells = (variable.grid // features.shape[1]) ** 2
        # Not zero: the push between two keys' faces grows from whatever difference there is.
        start = keras.initializers.RandomNormal(stddev=0.005)
        heads.append(layers.Conv2D(cells, 1, kernel_initializer=start, name=f"head_{index}")(features))
    network = keras.Model(inputs, HiddenChange(size_weight, dtype="float32")([inner, *heads]), name="face_defense")
    *convolutions, dense = exported_weights(encoder)
    for index, weights in enumerate(convolutions):
        network.get_layer(f"encoder_{index}").set_weights(weights)
    network.get_layer("encoder_top").set_weights(dense)
    return network
