"""Runs any network that has YuNet's input and outputs."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.models.hub import download
from auramask_rt.runtime.models.sessions import open_session
from auramask_rt.runtime.parallel import parallel_map

HUB_REPO, HUB_FILE = "opencv/face_detection_yunet", "face_detection_yunet_2023mar.onnx"

STRIDES = (8, 16, 32)
OUTPUTS = [f"{kind}_{stride}" for stride in STRIDES for kind in ("cls", "obj", "bbox", "kps")]
# Tiles bound the memory. A face that is too large for their overlap has to be sought in a smaller picture.
TILE, TILE_OVERLAP = 1024, 64

Detections = tuple[np.ndarray, np.ndarray]
"""Scores, and Nx7x2 points: two box corners, then the landmarks."""
NOTHING: Detections = np.empty(0, np.float32), np.empty((0, 7, 2))


class YuNetLike:
    """Runs the ONNX file at `path`, and decodes its outputs."""

    def __init__(self, path: Path) -> None:
        self._session = open_session(path)
        if missing := set(OUTPUTS) - {output.name for output in self._session.get_outputs()}:
            raise AurartError(f"{path}: not a face detector with YuNet's outputs: it has no {min(missing)}")
        self.properties: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self._input = self._session.get_inputs()[0]
        # YuNet's own release takes one size only.
        height, width = self._input.shape[2:]
        self._fixed_shape = (height, width) if isinstance(height, int) else None

    def __call__(self, image: np.ndarray, min_score: float) -> Detections:
        """Give every cell's detection from `min_score` up, in an RGB uint8 picture of any size."""
        height, width = self._fixed_shape or (TILE, TILE)

        def search(corner: tuple[int, int]) -> list[Detections]:
            left, top = corner
            found = self._decode(image[top : top + height, left : left + width], min_score)
            return [(scores, points + corner) for scores, points in found]

        corners = list(product(_starts(image.shape[1], width), _starts(image.shape[0], height)))
        scores, points = zip(NOTHING, *(each for tile in parallel_map(search, corners) for each in tile), strict=True)
        return np.concatenate(scores), np.concatenate(points)

    def _decode(self, tile: np.ndarray, min_score: float) -> Iterator[Detections]:
        height, width = self._fixed_shape or [-(-side // STRIDES[-1]) * STRIDES[-1] for side in tile.shape[:2]]
        planes = np.zeros((1, 3, height, width), np.float32)
        for plane, channel in zip(planes[0, ::-1], cv2.split(tile), strict=True):
            plane[: tile.shape[0], : tile.shape[1]] = channel
        outputs = self._session.run(OUTPUTS, {self._input.name: planes})
        for index, stride in enumerate(STRIDES):
            face, anything, boxes, landmarks = (output[0] for output in outputs[4 * index : 4 * index + 4])
            scores = np.sqrt(face * anything)[:, 0]
            if not (cells := np.flatnonzero(scores >= min_score)).size:
                continue
            origins = np.column_stack(np.divmod(cells, width // stride)[::-1])[:, None]
            centres, halves = boxes[cells, None, :2], np.exp(boxes[cells, None, 2:]) / 2
            points = np.concatenate([centres - halves, centres + halves, landmarks[cells].reshape(-1, 5, 2)], axis=1)
            yield scores[cells], (points + origins) * stride


def _starts(length: int, tile: int) -> range:
    return range(0, max(length - TILE_OVERLAP, 1), tile - TILE_OVERLAP)


def download_yunet() -> Path:
    """Fetch YuNet from its makers' Hugging Face repo, unless it is cached, and give its path."""
    return download(HUB_REPO, [HUB_FILE]) / HUB_FILE
