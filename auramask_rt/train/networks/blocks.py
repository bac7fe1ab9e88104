"""Layers that the networks share, in a style for each kind of defense."""

from typing import Protocol

from keras import layers

from auramask_rt.train.targets.onnx_operators import Tensor


class Style(Protocol):
    """The layers that an architecture is built from."""

    def convolve(self, x: Tensor, width: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> Tensor:
        """Convolve to `width` channels, and activate."""

    def residual_stack(self, x: Tensor, shortcut: Tensor, convolutions: int) -> Tensor:
        """Convolutions over `x`, added to `shortcut`."""

    def activate(self, x: Tensor) -> Tensor:
        """Apply the nonlinearity, after any normalisation."""

    def enlarge(self, x: Tensor, width: int) -> Tensor:
        """Double the size, to `width` channels."""

    def join(self, x: Tensor, skip: Tensor) -> Tensor:
        """Combine the decoder's features with a skip connection."""


class Light:
    """For small networks that train in minutes: batch norm, and the cheapest way up."""

    def convolve(self, x: Tensor, width: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> Tensor:
        return self.activate(layers.Conv2D(width, kernel, stride, "same", dilation_rate=dilation, use_bias=False)(x))

    def residual_stack(self, x: Tensor, shortcut: Tensor, convolutions: int) -> Tensor:
        width = shortcut.shape[-1]
        for _ in range(convolutions - 1):
            x = self.convolve(x, width)
        x = _normalised(layers.Conv2D(width, 3, padding="same", use_bias=False)(x))
        return layers.ReLU()(layers.Add()([x, shortcut]))

    def activate(self, x: Tensor) -> Tensor:
        return layers.ReLU()(_normalised(x))

    def enlarge(self, x: Tensor, width: int) -> Tensor:
        return layers.UpSampling2D(interpolation="bilinear")(self.convolve(x, width, kernel=1))

    def join(self, x: Tensor, skip: Tensor) -> Tensor:
        return layers.Add()([x, skip])


class Gated(Light):
    """For a decoder behind a recogniser. Its skips open and close its channels, as they do in a backward pass."""

    def enlarge(self, x: Tensor, width: int) -> Tensor:
        return _normalised(layers.Conv2DTranspose(width, 2, 2, use_bias=False)(x))

    def join(self, x: Tensor, skip: Tensor) -> Tensor:
        gate, content = (layers.Conv2D(x.shape[-1], 1, activation=each)(skip) for each in ("sigmoid", None))
        return layers.Add()([layers.Multiply()([x, gate]), content])


class Paper:
    """No batch norm, transposed convolutions, and skips that are set beside the rest."""

    def convolve(self, x: Tensor, width: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> Tensor:
        return layers.Conv2D(width, kernel, stride, "same", dilation_rate=dilation, activation="relu")(x)

    def residual_stack(self, x: Tensor, shortcut: Tensor, convolutions: int) -> Tensor:
        for _ in range(convolutions):
            x = self.convolve(x, shortcut.shape[-1])
        return layers.ReLU()(layers.Add()([x, shortcut]))

    def activate(self, x: Tensor) -> Tensor:
        return layers.ReLU()(x)

    def enlarge(self, x: Tensor, width: int) -> Tensor:
        return layers.Conv2DTranspose(width, 3, 2, "same", activation="relu")(x)

    def join(self, x: Tensor, skip: Tensor) -> Tensor:
        return layers.Concatenate()([x, skip])


LIGHT, GATED, PAPER = Light(), Gated(), Paper()


def _normalised(x: Tensor) -> Tensor:
    # Short runs would end before the default momentum had caught up with the weights.
    return layers.BatchNormalization(momentum=0.98)(x)
