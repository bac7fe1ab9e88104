"""Keras models as other people save them."""

import keras
import numpy as np
from keras import layers, ops

from auramask_rt.train.networks.frame import build_frame_network
from auramask_rt.train.recipe import Architecture

LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class AuraMask(keras.Model):
    """Saved under the name and module of the authors' class."""


AuraMask.__module__ = "auramask.models.auramask"


def authors_model(policy="mixed_float16"):
    """Turns a picture grey, as Inkwell does, and adds a small VNet's pattern to it."""
    keras.config.set_dtype_policy(policy)
    keras.utils.set_random_seed(0)
    try:
        images = keras.Input((224, 224, 3))
        vnet = build_frame_network(Architecture(widths=[8, 8, 16], convolutions=[1, 2, 1]))
        vnet.get_layer("picture_head").kernel.assign(vnet.get_layer("picture_head").kernel * 6)
        grey = layers.Conv2D(3, 1, bias_initializer=keras.initializers.Constant(-0.055))
        coarse = vnet(images)
        pattern = ops.subtract(coarse, layers.AveragePooling2D(15, 1, "same")(coarse))
        pictures = ops.clip(ops.add(grey(images), ops.multiply(pattern, 0.4)), 0, 1)
        grey.kernel.assign(np.tile(1.29 * LUMA[:, None], (1, 1, 1, 3)))
        model = AuraMask(images, [pictures, ops.stop_gradient(ops.subtract(pictures, images))])
    finally:
        keras.config.set_dtype_policy("float32")
    model.compile("adamw", loss=[their_own_loss, None])
    return model


def their_own_loss(expected, given):
    return ops.abs(expected - given)


def sequential(*stack, shape=(None, None, 3)):
    return keras.Sequential([keras.Input(shape), *stack])
