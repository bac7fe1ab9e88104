"""What each cell should say about a tile, and the loss for saying otherwise."""

import numpy as np
from keras import ops

from auramask_rt.runtime.faces.detector import LARGEST_FACE
from auramask_rt.runtime.faces.yunet import STRIDES
from auramask_rt.train.detector.network import BOX, LANDMARKS, SCORE
from auramask_rt.train.detector.scene import Scene
from auramask_rt.train.detector.tiles import SMALLEST_FACE, TILE
from auramask_rt.train.targets.onnx_operators import Tensor

# The sizes of face that each stride answers for. They overlap, so that no size falls between two.
SIZES = {8: (SMALLEST_FACE - 1, 44), 16: (36, 88), 32: (72, 1.3 * LARGEST_FACE)}

_CELLS = np.array([(x, y, stride) for stride in STRIDES for y, x in np.ndindex(TILE // stride, TILE // stride)])
ORIGINS, STRIDE = _CELLS[:, :2], _CELLS[:, 2:]
SMALLEST, LARGEST = np.array([SIZES[stride] for stride in STRIDE[:, 0]]).T[:, :, None]


def encode(tile: Scene) -> tuple[np.ndarray, np.ndarray]:
    """For every cell, the wanted outputs and how much each of them counts."""
    wanted = np.zeros((len(ORIGINS), LANDMARKS.stop), np.float32)
    weights = np.zeros_like(wanted)
    weights[:, SCORE] = 1
    visible = np.abs(tile.centres - TILE / 2).max(axis=1) < (TILE + tile.sizes) / 2
    if not visible.any():
        return wanted, weights
    points, centres, sides, sizes = (each[visible] for each in (tile.points, tile.centres, tile.sides, tile.sizes))
    distances = np.abs((ORIGINS + 0.5)[:, None] * STRIDE[:, None] - centres).max(axis=2)
    fits = (sizes >= SMALLEST) & (sizes <= LARGEST)
    claims = fits & ~tile.ignored[visible] & (distances <= np.maximum(0.22 * sizes, 0.6 * STRIDE))
    # A cell just off a face, or for a size just off its own, is neither right nor wrong.
    nearly_fits = (sizes >= np.where(STRIDES[0] == STRIDE, 0, SMALLEST / 1.6)) & (sizes <= LARGEST * 1.6)
    weights[(nearly_fits & (distances <= np.maximum(0.42 * sizes, 0.9 * STRIDE))).any(axis=1), SCORE] = 0

    cells = np.flatnonzero(claims.any(axis=1))
    faces = np.where(claims, distances, np.inf)[cells].argmin(axis=1)
    stride, origins = STRIDE[cells], ORIGINS[cells]
    landmarks = (points[faces, 2:] / stride[:, None] - origins[:, None]).reshape(-1, 10)
    wanted[cells, SCORE] = 1
    wanted[cells, BOX] = np.hstack([centres[faces] / stride - origins, np.log(sides[faces] / stride)])
    wanted[cells, LANDMARKS] = np.nan_to_num(landmarks)
    # Distances count as shares of the face's size.
    per_size = stride / sizes[faces, None]
    weights[cells, SCORE] = 1
    weights[cells, BOX] = np.hstack([per_size, per_size, np.full((len(cells), 2), 0.5)])
    weights[cells, LANDMARKS] = per_size * np.isfinite(landmarks)
    return wanted, weights


def detection_loss(maps: list[Tensor], batch: dict[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
    cells = [
        ops.reshape(grid, (-1, (TILE // stride) ** 2, LANDMARKS.stop))
        for grid, stride in zip(maps, STRIDES, strict=True)
    ]
    said, wanted, weights = ops.concatenate(cells, axis=1), batch["wanted"], batch["weights"]
    # A fixed count, near a batch's own, keeps a batch with few faces from counting for more.
    faces = 6.0 * ops.cast(ops.shape(said)[0], "float32")
    surprise = ops.binary_crossentropy(wanted[..., SCORE], said[..., SCORE], from_logits=True)
    focus = ops.abs(wanted[..., SCORE] - ops.sigmoid(said[..., SCORE]))
    errors = ops.abs(said - wanted) * weights
    losses = {
        "score": ops.sum(surprise * focus * weights[..., SCORE]) / faces,
        "box": ops.sum(errors[..., BOX]) / faces,
        "landmarks": ops.sum(errors[..., LANDMARKS]) / faces,
    }
    return losses["score"] + losses["box"] + 0.6 * losses["landmarks"], losses
