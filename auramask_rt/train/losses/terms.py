"""What a defense is trained to lower."""

import numpy as np
from keras import ops

from auramask_rt.train.networks.imaging import blur, grey
from auramask_rt.train.recipe import Margin
from auramask_rt.train.targets.onnx_operators import Tensor

SSIM_SIGMA = 1.5
BLEMISH_SIGMAS = (1.5, 3.5, 8.0)
VISIBLE_CONTRAST = 0.008
# The step in brightness from one pixel to the next at a feature's edge: what a shift of one pixel amounts to.
EDGE = 0.1


def paper_loss(name: str, similarities: Tensor, match_threshold: float) -> Tensor:
    """FE, FEA or FEAT, with the distance threshold given as a cosine. Where FEAT is below zero, verification fails."""
    if name == "fe":
        return ops.mean(similarities)
    return ops.mean(ops.abs(similarities)) - (match_threshold if name == "feat" else 0)


def past_margin(similarities: Tensor, margin: Margin) -> Tensor:
    """Penalise the similarities above the margin. A face that is safe already need not be changed further."""
    return (
        margin.weight * margin.softness * ops.mean(ops.softplus((similarities - margin.similarity) / margin.softness))
    )


def pair_similarities(embeddings: Tensor) -> Tensor:
    """Return the cosine between the two versions of each face, which are neighbours in a batch."""
    first, second = ops.unstack(ops.reshape(embeddings, (-1, 2, embeddings.shape[-1])), 2, axis=1)
    return ops.sum(first * second, axis=-1)


def ssim_loss(before: Tensor, after: Tensor) -> Tensor:
    """One minus Wang et al.'s SSIM of square planes."""
    difference = after - before
    mean_before, mean_difference = blur(before, SSIM_SIGMA), blur(difference, SSIM_SIGMA)
    mean_after = mean_before + mean_difference
    variance_before = blur(before * before, SSIM_SIGMA) - mean_before**2
    variance_after = blur(after * after, SSIM_SIGMA) - mean_after**2
    variance_difference = blur(difference * difference, SSIM_SIGMA) - mean_difference**2
    luminance = 1 - mean_difference**2 / (mean_before**2 + mean_after**2 + 0.01**2)
    structure = 1 - variance_difference / (variance_before + variance_after + 0.03**2)
    return 1 - ops.mean(luminance * structure)


def picture_losses(references: Tensor, outputs: Tensor) -> dict[str, Tensor]:
    """Measure how far protected pictures are from their references. `ssim` is of their brightness."""
    return {
        "ssim": ssim_loss(grey(references), grey(outputs)),
        "mse": ops.mean((outputs - references) ** 2),
        "mae": ops.mean(ops.abs(outputs - references)),
    }


def field_losses(references: Tensor, outputs: Tensor, fields: Tensor) -> dict[str, Tensor]:
    """Measure what makes a face defense's fields ugly. Grey is enough, since they carry no colour."""
    before = grey(references)
    shift_x, shift_y, gain, offset = ops.unstack(fields, 4, axis=-1)
    changes = (grey(outputs) - before, EDGE * shift_x, EDGE * shift_y)
    return {
        "blemish": _blemish(before, before * gain + offset),
        "strain": _strain(shift_x) + _strain(shift_y),
        # What is done to every face alike gives them all the same brows and lines.
        "shared": sum(ops.mean(ops.mean(each, axis=0) ** 2) for each in changes),
    }


def _blemish(face: Tensor, paint: Tensor) -> Tensor:
    """How much `paint` stands out from the face's own texture, from fine lines to broad blotches.

    SSIM forgives a faint mark on smooth skin, and people don't. The same mark is hidden in a brow or a lip.
    """
    total = 0.0
    for sigma in BLEMISH_SIGMAS:
        smooth_face, smooth_paint = blur(face, sigma), blur(paint, sigma)
        masking = blur((face - smooth_face) ** 2, sigma * 0.7) + VISIBLE_CONTRAST**2
        total += ops.mean((paint - smooth_paint) ** 2 / masking)
        face, paint = smooth_face, smooth_paint
    return total / len(BLEMISH_SIGMAS)


def _strain(shift: Tensor) -> Tensor:
    """How much a warp stretches and shears the face, as opposed to moving it."""
    slope = np.diff(np.eye(shift.shape[-1], dtype=np.float32), axis=0)
    return ops.mean(ops.matmul(slope, shift) ** 2) + ops.mean(ops.matmul(shift, slope.T) ** 2)
