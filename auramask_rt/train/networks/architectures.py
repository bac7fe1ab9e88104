"""The paper's five encoder-decoders. Each says only how it differs from the U-Net."""

from collections.abc import Callable

from keras import layers

from auramask_rt.train.names import ARCHITECTURES
from auramask_rt.train.networks.blocks import Style
from auramask_rt.train.recipe import Architecture
from auramask_rt.train.targets.onnx_operators import Tensor

Hook = Callable[[Tensor, int], Tensor]


def _unchanged(x: Tensor, level: int) -> Tensor:
    return x


class UNet:
    """Ronneberger et al., 2015."""

    def __init__(self, arch: Architecture, style: Style) -> None:
        self.arch, self.style = arch, style

    def __call__(self, x: Tensor, going_down: Hook = _unchanged, going_up: Hook = _unchanged) -> list[Tensor]:
        """The decoder's features, finest first. `x` has the first width, and a hook sees each level as it opens."""
        skips = []
        for level, width in enumerate(self.arch.widths):
            x = going_down(self.shrink(x, width) if level else x, level)
            x = self.block(x, x, level)
            skips.append(x)
        return self.decode(skips, going_up)

    def decode(self, skips: list[Tensor], going_up: Hook = _unchanged) -> list[Tensor]:
        """Return the decoder's features, finest first, from an encoder's, which are in the same order."""
        x = skips[-1]
        decoded = [x]
        for level in reversed(range(len(skips) - 1)):
            x = going_up(self.style.enlarge(x, self.arch.widths[level]), level)
            x = self.block(self.style.join(x, self.gated(skips[level], x)), x, level)
            decoded.insert(0, x)
        return decoded

    def shrink(self, x: Tensor, width: int) -> Tensor:
        """Halve the size, on the way to a level of `width`."""
        return layers.MaxPooling2D()(x)

    def block(self, x: Tensor, arrived: Tensor, level: int) -> Tensor:
        """Run one level's convolutions. `arrived` is `x` before any skip was joined to it."""
        for _ in range(self.arch.convolutions[level]):
            x = self.style.convolve(x, self.arch.widths[level])
        return x

    def gated(self, skip: Tensor, guide: Tensor) -> Tensor:
        """Return as much of a skip connection as the decoder's `guide` lets through."""
        return skip


class VNet(UNet):
    """Milletari et al., 2016: residual stacks, and no pooling."""

    def shrink(self, x: Tensor, width: int) -> Tensor:
        return self.style.convolve(x, width, kernel=2, stride=2)

    def block(self, x: Tensor, arrived: Tensor, level: int) -> Tensor:
        return self.style.residual_stack(x, arrived, self.arch.convolutions[level])


class R2UNet(UNet):
    """Alom et al., 2018: each convolution is run again on its own output and its input."""

    def block(self, x: Tensor, arrived: Tensor, level: int) -> Tensor:
        width = self.arch.widths[level]
        x = shortcut = layers.Conv2D(width, 1)(x)
        for _ in range(self.arch.convolutions[level]):
            convolution = layers.Conv2D(width, 3, padding="same")
            state = self.style.activate(convolution(x))
            for _ in range(self.arch.recurrences):
                state = self.style.activate(convolution(layers.Add()([x, state])))
            x = state
        return layers.Add()([x, shortcut])


class AttentionUNet(UNet):
    """Oktay et al., 2018: the decoder chooses how much of each place of a skip to let through."""

    def gated(self, skip: Tensor, guide: Tensor) -> Tensor:
        width = max(skip.shape[-1] // 2, 1)
        agreement = layers.ReLU()(layers.Add()([layers.Conv2D(width, 1)(skip), layers.Conv2D(width, 1)(guide)]))
        return layers.Multiply()([skip, layers.Conv2D(1, 1, activation="sigmoid")(agreement)])


class ResUNetA(VNet):
    """Diakogiannis et al., 2020: residual branches of several dilations, and fewer as the picture shrinks.

    It goes down as the VNet does. Its own 1x1 convolution of stride 2 crashes TensorFlow 2.22's oneDNN in training.
    """

    def block(self, x: Tensor, arrived: Tensor, level: int) -> Tensor:
        width = self.arch.widths[level]
        x = x if x is arrived else self.style.convolve(x, width, kernel=1)
        branches = [x]
        for dilation in self.arch.dilations[: max(len(self.arch.dilations) - level // 2, 1)]:
            branches.append(x)
            for _ in range(self.arch.convolutions[level]):
                branches[-1] = self.style.convolve(branches[-1], width, dilation=dilation)
        return layers.Add()(branches)


BODIES = dict(zip(ARCHITECTURES, (UNet, VNet, R2UNet, AttentionUNet, ResUNetA), strict=True))


def body(arch: Architecture, style: Style) -> UNet:
    """Return the encoder-decoder that `arch` names, made of `style`'s layers."""
    return BODIES[arch.name](arch, style)
