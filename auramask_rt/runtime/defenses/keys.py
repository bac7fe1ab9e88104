"""Keys: random bytes that choose which way a keyed defense moves a face, so that no two photos get one change."""

import hashlib
from typing import Any

import cv2
import numpy as np

KEY_BYTES = 64
SKIPPED_COMPONENTS = 24


def key_direction(xp: Any, keys: Any, embeddings: Any) -> Any:
    """Turn keys in [-1, 1] into unit directions at right angles to unit `embeddings`. `xp` is numpy or `keras.ops`.

    The bundled recogniser's axes are principal components. The first few are left out, since moving along them makes
    people older or of another sex.
    """
    aims = xp.matmul(keys, np.eye(KEY_BYTES, embeddings.shape[-1], SKIPPED_COMPONENTS, np.float32))
    aims = aims - xp.sum(aims * embeddings, axis=-1, keepdims=True) * embeddings
    return aims / xp.sqrt(xp.sum(aims * aims, axis=-1, keepdims=True) + 1e-4)


def draw_key(random: np.random.Generator) -> np.ndarray:
    """Draw the bytes of one key."""
    return random.integers(0, 256, KEY_BYTES, np.uint8)


def key_source(seed: int | None, image: np.ndarray) -> np.random.Generator:
    """Return a generator of fresh keys, or with a seed of the same keys for the same picture only."""
    if seed is None:
        return np.random.default_rng()
    step = max(min(image.shape[:2]) // 128, 1)
    return np.random.default_rng([seed, *hashlib.sha256(image[::step, ::step].tobytes()).digest()])


def with_key(crop: np.ndarray, key: np.ndarray) -> np.ndarray:
    """Put the key in a fourth channel of the crop, so that every backend and server sees one input tensor."""
    plane = np.zeros(crop.shape[:2], np.uint8)
    plane[0, :KEY_BYTES] = key
    return cv2.merge([crop, plane])
