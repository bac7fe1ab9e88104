"""Layers that the networks share."""

from keras import layers

from auramask_rt.train.onnx_import import Tensor


def normalised(x: Tensor) -> Tensor:
    # Short runs would end before the default momentum had caught up with the weights.
    return layers.BatchNormalization(momentum=0.98)(x)


def convolve(x: Tensor, width: int, kernel: int = 3, stride: int = 1) -> Tensor:
    return layers.ReLU()(normalised(layers.Conv2D(width, kernel, stride, "same", use_bias=False)(x)))


def residual_stack(x: Tensor, shortcut: Tensor, convolutions: int) -> Tensor:
    """Convolutions over `x`, added to `shortcut`."""
    width = shortcut.shape[-1]
    for _ in range(convolutions - 1):
        x = convolve(x, width)
    x = normalised(layers.Conv2D(width, 3, padding="same", use_bias=False)(x))
    return layers.ReLU()(layers.Add()([x, shortcut]))
