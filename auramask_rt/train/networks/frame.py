"""A frame defense. As the paper's VNet it has 34,225,027 parameters."""

import keras
from keras import layers, ops

from auramask_rt.train.networks.architectures import body
from auramask_rt.train.networks.blocks import PAPER
from auramask_rt.train.recipe import Architecture


def build_frame_network(arch: Architecture, epsilon: float | None = None) -> keras.Model:
    """RGB pictures in [0, 1] to finished ones. With `epsilon`, no pixel moves further than that from the input."""
    images = keras.Input((None, None, 3), name="images")
    features = body(arch, PAPER)(PAPER.convolve(layers.Rescaling(2, -1)(images), arch.widths[0]))[0]
    mask = layers.Conv2D(3, 1, activation="tanh", name="picture_head", dtype="float32")(features)
    pictures = ops.clip(images + epsilon * mask, 0, 1) if epsilon else layers.Rescaling(0.5, 0.5, dtype="float32")(mask)
    return keras.Model(images, pictures, name="frame_defense")
