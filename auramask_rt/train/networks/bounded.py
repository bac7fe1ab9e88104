"""The face defense that a recipe with `bounds` trains: an encoder-decoder of its own, with a few smooth fields.

It needs no recogniser inside it and is half the work of the default network, but it changes faces more visibly.
"""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from auramask_rt.runtime.defenses.fields import resize
from auramask_rt.runtime.faces.alignment import CROP_SIZE
from auramask_rt.runtime.faces.compositing import soft_oval
from auramask_rt.train.networks.architectures import body
from auramask_rt.train.networks.blocks import LIGHT
from auramask_rt.train.networks.face import AddPosition, SplitKey
from auramask_rt.train.networks.imaging import blur, grey
from auramask_rt.train.recipe import Architecture, Bounds
from auramask_rt.train.targets.onnx_operators import Tensor

# The contrast field strengthens or softens whatever is finer than this many pixels.
DETAIL_SIGMA = 3.0
# By level of the network, how many planes the key is spread over.
KEY_PLANES = {1: 2, 2: 8, 3: 16}
# The layers that only a keyed network has.
KEYED_PREFIX = "keyed_"


@keras.saving.register_keras_serializable("aurart")
class StandardGrey(layers.Layer):
    """Grey with zero mean and unit spread, so that a face looks much the same to the network under every look."""

    def call(self, images: Tensor) -> Tensor:
        planes = ops.expand_dims(grey(images), -1)
        centred = planes - ops.mean(planes, axis=(1, 2), keepdims=True)
        return centred / ops.sqrt(ops.mean(centred * centred, axis=(1, 2), keepdims=True) + 1e-3)


@keras.saving.register_keras_serializable("aurart")
class BoundedChange(layers.Layer):
    """From the network's raw heads to the change: shift across, shift down, gain and offset for each crop pixel."""

    def __init__(self, bounds: dict[str, float], **layer_options: Any) -> None:
        super().__init__(**layer_options)
        self.bounds = dict(bounds)

    def call(self, inputs: list[Tensor]) -> Tensor:
        images, *heads = inputs
        (across, down), (shade, contrast), (residual,) = (_enlarge(ops.tanh(head)) for head in heads)
        planes = grey(images)
        detail = planes - blur(planes, DETAIL_SIGMA)
        fields = [
            self.bounds["warp"] * across,
            self.bounds["warp"] * down,
            self.bounds["shade"] * shade,
            self.bounds["contrast"] * contrast * detail + self.bounds["residual"] * residual,
        ]
        return ops.stack([ops.multiply(field, soft_oval(CROP_SIZE, CROP_SIZE)) for field in fields], axis=-1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "bounds": dict(self.bounds)}


def _enlarge(grid: Tensor) -> list[Tensor]:
    """Planes of the crop's size. A Gaussian, unlike a bilinear resize, leaves no creases to show on a large face."""
    # ONNX holds the grid channels-first, so in an exported graph this transpose cancels another.
    planes = ops.unstack(ops.transpose(grid, (0, 3, 1, 2)), grid.shape[-1], axis=1)
    return [resize(ops, plane, CROP_SIZE, 0.55) for plane in planes]


def _add_key(x: Tensor, key: Tensor, level: int) -> Tensor:
    shape = (*x.shape[1:3], KEY_PLANES[level])
    planes = layers.Reshape(shape)(
        layers.Dense(int(np.prod(shape)), use_bias=False, name=f"{KEYED_PREFIX}{level}")(key)
    )
    # Not zero: the push between two keys' faces grows from whatever difference there is.
    start = keras.initializers.RandomNormal(stddev=0.3)
    mix = layers.Conv2D(x.shape[-1], 1, use_bias=False, kernel_initializer=start, name=f"{KEYED_PREFIX}mix_{level}")
    return layers.Add()([x, mix(planes)])


def _add_tone(x: Tensor, images: Tensor) -> Tensor:
    """The colour and brightness that `StandardGrey` hides. They decide how much change a face needs, and shows."""
    coarse = layers.Rescaling(4, -2)(layers.AveragePooling2D(CROP_SIZE // x.shape[1])(images))
    tones = layers.Conv2D(16, 1, activation="relu", name=f"{KEYED_PREFIX}tones")(coarse)
    mix = layers.Conv2D(x.shape[-1], 1, use_bias=False, kernel_initializer="zeros", name=f"{KEYED_PREFIX}mix_tones")
    return layers.Add()([x, mix(tones)])


def build_bounded_network(arch: Architecture, bounds: Bounds, *, keyed: bool = False) -> keras.Model:
    """RGB crops in [0, 1], with a channel for their keys if `keyed`, to their changes."""
    inputs = keras.Input((CROP_SIZE, CROP_SIZE, 4 if keyed else 3), name="images")
    images, key = SplitKey(dtype="float32")(inputs) if keyed else (inputs, None)

    def going_down(x: Tensor, level: int) -> Tensor:
        x = AddPosition()(x)
        return _add_tone(x, images) if keyed and level == 2 else x

    def going_up(x: Tensor, level: int) -> Tensor:
        return _add_key(x, key, level) if keyed and level in KEY_PLANES else x

    stem = LIGHT.convolve(StandardGrey(dtype="float32")(images), arch.widths[0], kernel=4, stride=2)
    decoded = body(arch, LIGHT)(stem, going_down, going_up)
    heads = [
        layers.Conv2D(channels, 1, kernel_initializer="zeros", name=f"{name}_head")(features)
        for name, channels, features in [("warp", 2, decoded[2]), ("tone", 2, decoded[1]), ("residual", 1, decoded[0])]
    ]
    change = BoundedChange(bounds.model_dump(), dtype="float32")([images, *heads])
    return keras.Model(inputs, change, name="face_defense")
