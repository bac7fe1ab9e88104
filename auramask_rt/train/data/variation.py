"""Varies aligned crops, so that a few faces stand for many.

The random numbers are drawn on the host, where the step seeds them, and the pixels are changed on the device.
"""

import numpy as np
from keras import ops

from auramask_rt.runtime.defenses.fields import resize
from auramask_rt.runtime.faces.alignment import CROP_SIZE
from auramask_rt.train.networks.imaging import LUMA, blur, recolour, warp
from auramask_rt.train.targets.onnx_operators import FROM_ONNX, TO_ONNX, Tensor

Variation = dict[str, np.ndarray]
SMALL_FACE_BLUR = 1.1


def draw_variation(count: int, random: np.random.Generator, *, morph_share: float, small: np.ndarray) -> Variation:
    """Draw the changes for `count` crops.

    Args:
        morph_share: the share that is blended with another face, and the share that is reshaped, to make new people.
        small: which of them get the softness of a face that was small in its photo.
    """

    def some(share: float, axes: int) -> np.ndarray:
        return random.random((count, *[1] * axes)) < share

    turn = random.normal(1, 0.025, count) * np.exp(1j * random.normal(0, 0.035, count))
    mirror = random.choice([-1, 1], count)
    linear = np.stack([turn.real * mirror, -turn.imag, turn.imag * mirror, turn.real], axis=1).reshape(-1, 2, 2)
    saturation = np.where(some(0.08, 2), 0, random.uniform(0.6, 1.3, (count, 1, 1)))
    mix = (saturation * np.eye(3) + (1 - saturation) * LUMA.T) * random.lognormal(0, 0.04, (count, 3, 1))
    mix *= random.uniform(0.78, 1.15, (count, 1, 1))
    variation = {
        "motion": np.dstack([linear - np.eye(2), random.normal(0, 1, (count, 2))]),
        "reshaping": random.normal(0, 1.8, (count, 2, 8, 8)) * some(morph_share, 3),
        "blending": random.normal(0, 4, (count, 6, 6)) - 100 * ~some(morph_share, 2),
        "gamma": random.lognormal(0.03, 0.17, count),
        "colours": np.dstack([mix, random.uniform(-0.02, 0.05, (count, 1)).repeat(3, axis=1)]),
        # Most training photos are softer than a camera's photo is when it is shrunk to a crop.
        "sharpening": np.where(small, -1, random.uniform(0, 1.2, count) * some(0.5, 0)),
    }
    return {name: values.astype(np.float32) for name, values in variation.items()}


def varied(crops: Tensor, batch: dict[str, Tensor], partners: Tensor | None = None) -> Tensor:
    """Apply the variation in `batch` to uint8 `crops`, which are blended with `partners`. The result is in [0, 1]."""
    images = ops.cast(crops, "float32") / 255
    if partners is not None:
        share = ops.sigmoid(resize(ops, batch["blending"], CROP_SIZE, 0.7))[..., None]
        images += share * (ops.cast(partners, "float32") / 255 - images)
    offsets = np.arange(CROP_SIZE, dtype=np.float32) - (CROP_SIZE - 1) / 2
    per_column, per_row, constant = (each[..., None, None] for each in ops.unstack(batch["motion"], 3, axis=2))
    shifts = ops.multiply(per_column, offsets) + ops.multiply(per_row, offsets[:, None]) + constant
    images = warp(images, *ops.unstack(shifts + resize(ops, batch["reshaping"], CROP_SIZE, 0.7), 2, axis=1))
    soft = ops.transpose(blur(ops.transpose(images, TO_ONNX), SMALL_FACE_BLUR), FROM_ONNX)
    images = ops.clip(images + batch["sharpening"][:, None, None, None] * (images - soft), 1e-4, 1)
    return recolour(images ** batch["gamma"][:, None, None, None], batch["colours"])
