"""Proves a backend on a test pattern. A wrong engine would still give photos that look protected."""

from pathlib import Path

import numpy as np

from auramask_rt.runtime.backends.base import Backend
from auramask_rt.runtime.defenses.fused import packed
from auramask_rt.runtime.defenses.keys import KEY_BYTES, network_input
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.alignment import CROP_SIZE, CROP_TEMPLATE

SAMPLES = 250
# Root-mean-square levels. Half precision and another library's rounding of INT8 stay well within it.
TOLERANCE = 5.0


def take(backend: Backend) -> bytes:
    """Stored defenses hold what this gave, so the pattern and the places are part of their format."""
    height, width = backend.metadata.crop
    y, x, channel = np.ogrid[:height, :width, :3]
    waves = 50 * np.sin(x / 23 + channel / 2) * np.cos(y / 31) + 25 * np.sin(x / 5 + y / 7) * np.sin(y / 4)
    key = (np.arange(KEY_BYTES) * 97).astype(np.uint8)
    picture = np.round(128 + waves).astype(np.uint8)
    if backend.metadata.kind == "fused":
        # One strong face over the middle, or the look alone would pass.
        landmarks = (CROP_TEMPLATE / CROP_SIZE - 0.5) * 0.7 * max(height, width) + [width / 2, height / 2]
        outputs = backend(packed(backend.metadata, picture, [(landmarks, key)], strength=3))[0]
    else:
        outputs = backend(network_input(backend.metadata, [picture], [key]))[0]
    middle = outputs[height // 4 : -(height // 4), width // 4 : -(width // 4)].ravel()
    return middle[np.arange(SAMPLES) * 7919 % len(middle)].tobytes()


def check(backend: Backend, path: Path) -> None:
    expected = np.frombuffer(bytes.fromhex(backend.metadata.fingerprint), np.uint8)
    if len(expected) != SAMPLES:
        raise AurartError(f"{path}: its description is damaged (it has no fingerprint)")
    for _ in range(backend.runs_to_settle):
        error = np.sqrt(np.mean((np.frombuffer(take(backend), np.uint8) - expected.astype(float)) ** 2))
        if error > TOLERANCE:
            raise AurartError(f"{path}: on {backend.name} its output is {error:.0f} levels off what it gave at export")
