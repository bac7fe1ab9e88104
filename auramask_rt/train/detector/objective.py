"""The output that each cell of a tile should give, and the loss for giving another."""

import numpy as np
from keras import ops

from auramask_rt.runtime.faces.proposals import LARGEST_FACE
from auramask_rt.runtime.faces.yunet import STRIDES
from auramask_rt.train.detector.network import BOX, LANDMARKS, SCORE
from auramask_rt.train.detector.scene import Label, Scene
from auramask_rt.train.detector.tiles import SMALLEST_FACE, TILE
from auramask_rt.train.targets.onnx_operators import Tensor

FIGURES = ("score", "box", "landmarks")
# The sizes of face that each stride answers for. They overlap, so that no size falls between two.
SIZES = {8: (SMALLEST_FACE - 1, 44), 16: (36, 88), 32: (72, 1.3 * LARGEST_FACE)}

_CELLS = np.array([(x, y, stride) for stride in STRIDES for y, x in np.ndindex(TILE // stride, TILE // stride)])
ORIGINS, STRIDE = _CELLS[:, :2], _CELLS[:, 2:]
_X, _Y = ((ORIGINS + 0.5) * STRIDE - 0.5).T.astype(np.float32)
_STRIDES = np.array(STRIDES)
_LEVEL = np.searchsorted(_STRIDES, STRIDE[:, 0])
_SMALLEST, _LARGEST = np.array([SIZES[stride] for stride in STRIDES]).T
# Takes a cell's outputs to the vector from between the eyes to the middle of the mouth.
_DOWN = np.vstack([np.zeros((LANDMARKS.start, 2)), np.kron([[-0.5], [-0.5], [0], [0.5], [0.5]], np.eye(2))])


def encode(tile: Scene) -> tuple[np.ndarray, np.ndarray]:
    """Give, for every cell, the wanted outputs and how much each of them counts."""
    wanted = np.zeros((len(ORIGINS), LANDMARKS.stop), np.float32)
    weights = np.zeros_like(wanted)
    weights[:, SCORE] = 1
    if not len(tile.labels):
        return wanted, weights
    centres, sizes = tile.centres.astype(np.float32), tile.sizes[:, None]
    distances = np.maximum(np.abs(_X - centres[:, :1]), np.abs(_Y - centres[:, 1:]))
    fits = (sizes >= _SMALLEST) & (sizes <= _LARGEST) & (tile.labels != Label.IGNORED)[:, None]
    claims = distances <= np.where(fits, np.maximum(0.22 * sizes, 0.6 * _STRIDES), -1)[:, _LEVEL]
    # A cell just off a face, or for a size just off its own, is neither right nor wrong.
    nearly_fits = (sizes >= _SMALLEST / 1.6 * (STRIDES[0] < _STRIDES)) & (sizes <= _LARGEST * 1.6)
    near = distances <= np.where(nearly_fits, np.maximum(0.42 * sizes, 0.9 * _STRIDES), -1)[:, _LEVEL]
    weights[near.any(axis=0), SCORE] = 0

    cells = np.flatnonzero(claims.any(axis=0))
    faces = np.where(claims[:, cells], distances[:, cells], np.inf).argmin(axis=0)
    stride, origins = STRIDE[cells], ORIGINS[cells]
    wanted[cells, SCORE] = 1
    wanted[cells, BOX] = np.hstack([tile.centres[faces] / stride - origins, np.log(tile.sides[faces] / stride)])
    wanted[cells, LANDMARKS] = (tile.points[faces, 2:] / stride[:, None] - origins[:, None]).reshape(-1, 10)
    # Distances count as shares of the face's size.
    per_size = stride / sizes[faces]
    weights[cells, SCORE] = 1
    weights[cells, BOX] = np.hstack([per_size, per_size, np.full((len(cells), 2), 0.5)])
    weights[cells, LANDMARKS] = per_size * (tile.labels[faces, None] == Label.FACE)
    return wanted, weights


def detection_loss(
    maps: list[Tensor], batch: dict[str, Tensor], smallest_face: float = 0
) -> tuple[Tensor, dict[str, Tensor]]:
    """Give the loss of the network's output `maps`, and its terms by their names in `FIGURES`.

    Args:
        smallest_face: faces of fewer pixels are neither positives nor negatives.
    """
    wanted, weights = _upright_only(batch["wanted"], batch["weights"], smallest_face)
    cells = [
        ops.reshape(grid, (-1, (TILE // stride) ** 2, LANDMARKS.stop))
        for grid, stride in zip(maps, STRIDES, strict=True)
    ]
    output = ops.concatenate(cells, axis=1)
    # A fixed count, near a batch's own, keeps a batch with few faces from counting for more.
    faces = 6.0 * ops.cast(ops.shape(output)[0], "float32")
    surprise = ops.binary_crossentropy(wanted[..., SCORE], output[..., SCORE], from_logits=True)
    focus = ops.abs(wanted[..., SCORE] - ops.sigmoid(output[..., SCORE]))
    errors = ops.abs(output - wanted) * weights
    # Even a face whose landmarks are a guess teaches which way is up.
    direction = ops.abs(ops.matmul(output - wanted, _DOWN.astype(np.float32))) * weights[..., BOX][..., :1]
    terms = [
        ops.sum(surprise * focus * weights[..., SCORE]) / faces,
        ops.sum(errors[..., BOX]) / faces,
        (0.6 * ops.sum(errors[..., LANDMARKS]) + 0.5 * ops.sum(direction)) / faces,
    ]
    return sum(terms), dict(zip(FIGURES, terms, strict=True))


def _upright_only(wanted: Tensor, weights: Tensor, smallest_face: float) -> tuple[Tensor, Tensor]:
    """Faces turned by over 80 degrees become negatives, so that a high score also says which way is up."""
    down = ops.matmul(wanted, _DOWN.astype(np.float32))
    cosine = down[..., 1:] / (ops.norm(down, axis=-1, keepdims=True) + 1e-6)
    large = ops.exp(ops.max(wanted[..., BOX][..., 2:], axis=-1, keepdims=True)) > (smallest_face / STRIDE).astype(
        np.float32
    )
    counts = ops.cast((wanted[..., SCORE] == 0) | (large & (cosine > np.cos(np.radians(60)))), "float32")
    overturned = ops.cast(large & (cosine < np.cos(np.radians(80))), "float32") * wanted[..., SCORE]
    score_weights = weights[..., SCORE] * counts + 0.5 * overturned
    return wanted * counts, ops.concatenate([score_weights, weights[..., SCORE.stop :] * counts], axis=-1)
