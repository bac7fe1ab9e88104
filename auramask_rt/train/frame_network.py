"""The paper's VNet, a frame defense. At the paper's widths it has 34,225,027 parameters."""

import keras
from keras import layers, ops

from auramask_rt.train.onnx_import import Tensor
from auramask_rt.train.recipe import Architecture


def build_frame_network(arch: Architecture, epsilon: float | None = None) -> keras.Model:
    """RGB pictures in [0, 1] to finished ones. With `epsilon`, no pixel moves further than that from the input."""
    images = keras.Input((None, None, 3), name="images")
    x = layers.Rescaling(2, -1)(images)
    skips = []
    for level, (width, convolutions) in enumerate(zip(arch.widths, arch.convolutions, strict=True)):
        x = _conv(width, 2, strides=2)(x) if level else _conv(width, 3)(x)
        x = _residual_stack(x, x, convolutions)
        skips.append(x)
    for skip, convolutions in zip(skips[-2::-1], arch.convolutions[-2::-1], strict=True):
        x = layers.Conv2DTranspose(skip.shape[-1], 3, 2, "same", activation="relu")(x)
        x = _residual_stack(layers.Concatenate()([x, skip]), x, convolutions)
    mask = layers.Conv2D(3, 1, activation="tanh", name="picture_head")(x)
    pictures = ops.clip(images + epsilon * mask, 0, 1) if epsilon else layers.Rescaling(0.5, 0.5)(mask)
    return keras.Model(images, pictures, name="frame_defense")


def _conv(width: int, kernel: int, strides: int = 1, activation: str | None = "relu") -> keras.Layer:
    return layers.Conv2D(width, kernel, strides, "same", activation=activation)


def _residual_stack(x: Tensor, shortcut: Tensor, convolutions: int) -> Tensor:
    for _ in range(convolutions):
        x = _conv(shortcut.shape[-1], 3)(x)
    return layers.ReLU()(layers.Add()([x, shortcut]))
