"""Proves a backend on a test pattern. A wrong engine would still give photos that look protected."""

from typing import Protocol

import numpy as np

from auramask_rt.runtime.defenses.base import Defense
from auramask_rt.runtime.defenses.keys import KEY_BYTES
from auramask_rt.runtime.models.metadata import Metadata

SAMPLES = 250
# Root-mean-square levels. Half precision and another library's rounding of INT8 stay well within it.
TOLERANCE = 5.0


class Network(Protocol):
    """A defense's network, from a batch of uint8 inputs to their uint8 outputs."""

    metadata: Metadata
    defense: Defense

    def __call__(self, images: np.ndarray) -> np.ndarray: ...


def take(network: Network) -> bytes:
    """Return samples of the network's output for the test pattern.

    Stored defenses hold what this gave, so the pattern and the sampled places are part of their format.
    """
    height, width = network.metadata.crop
    y, x, channel = np.ogrid[:height, :width, :3]
    waves = 50 * np.sin(x / 23 + channel / 2) * np.cos(y / 31) + 25 * np.sin(x / 5 + y / 7) * np.sin(y / 4)
    key = (np.arange(KEY_BYTES) * 97).astype(np.uint8)
    picture = np.round(128 + waves).astype(np.uint8)
    outputs = network(network.defense.network_input(picture, key)[None])[0]
    middle = outputs[height // 4 : -(height // 4), width // 4 : -(width // 4)].ravel()
    return middle[np.arange(SAMPLES) * 7919 % len(middle)].tobytes()


def deviation(network: Network) -> float:
    """Return how far the network's output is from its stored fingerprint, in root-mean-square levels."""
    expected = np.frombuffer(bytes.fromhex(network.metadata.fingerprint), np.uint8)
    return float(np.sqrt(np.mean((np.frombuffer(take(network), np.uint8) - expected.astype(float)) ** 2)))
