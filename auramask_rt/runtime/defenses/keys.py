"""Keys: random bytes that choose which way a keyed defense moves a face, so that no two photos get one change."""

import hashlib
from collections.abc import Sequence

import cv2
import numpy as np

from auramask_rt.runtime.models.metadata import Metadata

KEY_BYTES = 64
KeyedFaces = Sequence[tuple[np.ndarray, np.ndarray]]
"""Each face's landmarks and key."""


def draw_key(random: np.random.Generator) -> np.ndarray:
    return random.integers(0, 256, KEY_BYTES, np.uint8)


def key_source(seed: int | None, image: np.ndarray) -> np.random.Generator:
    """Fresh keys, or with a seed the same ones for the same picture. Two pictures never share theirs."""
    if seed is None:
        return np.random.default_rng()
    step = max(min(image.shape[:2]) // 128, 1)
    return np.random.default_rng([seed, *hashlib.sha256(image[::step, ::step].tobytes()).digest()])


def with_key(crop: np.ndarray, key: np.ndarray) -> np.ndarray:
    """A keyed network's input. One tensor, so that every backend and server runs it like any other defense."""
    plane = np.zeros(crop.shape[:2], np.uint8)
    plane[0, :KEY_BYTES] = key
    return cv2.merge([crop, plane])


def network_input(metadata: Metadata, crops: Sequence[np.ndarray], keys: Sequence[np.ndarray]) -> np.ndarray:
    return np.stack([with_key(*each) for each in zip(crops, keys, strict=True)] if metadata.keyed else crops)
