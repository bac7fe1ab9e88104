"""The built-in face detector: a small single-shot network with a feature pyramid.

Its convolutions are all dense. For the same arithmetic a CPU runs and trains them far faster than depthwise ones.
"""

from pathlib import Path

import keras
import numpy as np
from keras import layers

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.yunet import STRIDES
from auramask_rt.train.networks.blocks import LIGHT
from auramask_rt.train.storage.keras_file import load_network

# Each cell predicts a logit, then a box and five landmarks in YuNet's encoding.
SCORE, BOX, LANDMARKS = slice(0, 1), slice(1, 5), slice(5, 15)
PYRAMID_WIDTH = 48
# Up to release 0.2.1 the network had the second name. It was not taught to reject turned faces.
NAME, EARLIER_NAME = "face_detector", "detector"


def load_detector(path: Path) -> keras.Model:
    """Load a `.keras` file that `aurart detector train` wrote."""
    network = load_network(path)
    if network.name not in (NAME, EARLIER_NAME):
        raise AurartError(f"{path}: not a network from `aurart detector train`")
    return network


def build_detector() -> keras.Model:
    """Build the network. It maps RGB in [0, 255], with sides that are multiples of 32, to cells at each stride."""
    images = keras.Input((None, None, 3), name="images")
    x = LIGHT.convolve(layers.Rescaling(1 / 128, -1)(images), 24, kernel=6, stride=4)
    x = LIGHT.residual_stack(x, x, 1)
    features = []
    for width, stacks in [(48, 1), (64, 2), (80, 1)]:
        x = LIGHT.convolve(x, width, stride=2)
        for _ in range(stacks):
            x = LIGHT.residual_stack(x, x, 2)
        features.append(x)
    # Cells start at "no face", with a box three cells wide.
    prior = np.zeros(LANDMARKS.stop, np.float32)
    prior[SCORE], prior[BOX][2:] = -4, np.log(3)
    maps: list[keras.KerasTensor] = []
    coarser = None
    for stride, feature in zip(STRIDES[::-1], features[::-1], strict=True):
        x = LIGHT.convolve(feature, PYRAMID_WIDTH, kernel=1)
        if coarser is not None:
            x = layers.Add()([x, layers.UpSampling2D()(coarser)])
        coarser = LIGHT.convolve(x, PYRAMID_WIDTH)
        head = layers.Conv2D(LANDMARKS.stop, 1, name=f"head_{stride}")
        maps.insert(0, head(coarser))
        head.set_weights([np.zeros(head.kernel.shape, np.float32), prior])
    return keras.Model(images, maps, name=NAME)
