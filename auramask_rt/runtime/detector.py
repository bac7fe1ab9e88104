"""Finds faces with any network that has YuNet's inputs and outputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from auramask_rt.runtime.errors import AurartError, require_extra
from auramask_rt.runtime.sessions import open_session

BUNDLED_DETECTOR = Path(__file__).parent / "bundled" / "detector.onnx"
YUNET_REPO, YUNET_FILE = "opencv/face_detection_yunet", "face_detection_yunet_2023mar.onnx"

STRIDES = (8, 16, 32)
OUTPUTS = [f"{kind}_{stride}" for stride in STRIDES for kind in ("cls", "obj", "bbox", "kps")]
MIN_SCORE = 0.5

# The network sees the picture at halving sizes, so it only has to know faces up to this size.
LARGEST_FACE = 112
# Above this many pixels the search starts at half size, which still shows it a face of 24 px.
FULL_SIZE_PIXELS = 2_500_000
TILE = 1024
SAME_FACE_OVERLAP = 0.3


@dataclass(frozen=True, eq=False)
class Face:
    box: np.ndarray
    """Left, top, right, bottom."""
    landmarks: np.ndarray
    """5x2: eyes, nose tip, mouth corners."""
    score: float


def overlaps(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Intersection over union of every box with every other."""
    low = np.maximum(boxes[:, None, :2], others[:, :2])
    high = np.minimum(boxes[:, None, 2:], others[:, 2:])
    shared = np.clip(high - low, 0, None).prod(axis=2)
    areas = [(each[:, 2:] - each[:, :2]).prod(axis=1) for each in (boxes, others)]
    return shared / np.maximum(areas[0][:, None] + areas[1] - shared, 1e-9)


def central_face(faces: list[Face], shape: tuple[int, ...]) -> Face | None:
    """The subject of a portrait: of the faces that cover the picture's centre, the surest."""
    centre = np.array([shape[1], shape[0]]) / 2
    covering = [face for face in faces if (face.box[:2] <= centre).all() and (centre <= face.box[2:]).all()]
    return max(covering, key=lambda face: face.score, default=None)


class Detector:
    """`source` is an ONNX file, `"yunet"` for YuNet from its makers' Hugging Face repo, or None for the bundled one."""

    def __init__(self, source: str | Path | None = None, min_score: float = MIN_SCORE) -> None:
        self.path = _download_yunet() if source == "yunet" else Path(source or BUNDLED_DETECTOR)
        self.min_score = min_score
        self._session = open_session(self.path)
        if missing := set(OUTPUTS) - {output.name for output in self._session.get_outputs()}:
            raise AurartError(f"{self.path}: not a face detector with YuNet's outputs: it has no {min(missing)}")
        self._input = self._session.get_inputs()[0]
        # YuNet's own release takes one size only.
        height, width = self._input.shape[2:]
        self._fixed_shape = (height, width) if isinstance(height, int) else None

    def __call__(self, image: np.ndarray) -> list[Face]:
        """The faces in an RGB uint8 picture, surest first."""
        found = []
        for scale, level in _pyramid(image):
            for left, top, tile in _tiles(level, self._fixed_shape or (TILE, TILE)):
                for scores, points in self._candidates(tile):
                    # A face that was large where it was seen has the more exact landmarks.
                    weights = scores**4 * np.minimum(points[:, 1, 1] - points[:, 0, 1], LARGEST_FACE / 2) ** 2
                    found.append((scores, weights, (points + np.array([left, top]) + 0.5) * scale - 0.5))
        return _merge(*(np.concatenate(column) for column in zip(*found, strict=True)))

    def _candidates(self, tile: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each stride, scores and Nx7x2 points: two box corners, then the landmarks."""
        height, width = self._fixed_shape or [-(-side // STRIDES[-1]) * STRIDES[-1] for side in tile.shape[:2]]
        planes = np.zeros((1, 3, height, width), np.float32)
        for plane, channel in zip(planes[0, ::-1], cv2.split(tile), strict=True):
            plane[: tile.shape[0], : tile.shape[1]] = channel
        outputs = self._session.run(OUTPUTS, {self._input.name: planes})
        for index, stride in enumerate(STRIDES):
            face, anything, boxes, landmarks = (output[0] for output in outputs[4 * index : 4 * index + 4])
            scores = np.sqrt(face * anything)[:, 0]
            cells = np.flatnonzero(scores >= self.min_score)
            origins = np.column_stack(np.divmod(cells, width // stride)[::-1])[:, None]
            centres, halves = boxes[cells, None, :2], np.exp(boxes[cells, None, 2:]) / 2
            points = np.concatenate([centres - halves, centres + halves, landmarks[cells].reshape(-1, 5, 2)], axis=1)
            yield scores[cells], (points + origins) * stride


def _download_yunet() -> Path:
    require_extra("hub", "huggingface_hub")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(YUNET_REPO, YUNET_FILE))
    except Exception as error:  # the hub's errors vary with its HTTP client
        raise AurartError(
            f"can't download {YUNET_FILE} from https://huggingface.co/{YUNET_REPO} ({type(error).__name__}). "
            "Fetch it another way and give its path."
        ) from error


def _pyramid(image: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    scale = 1
    if image.shape[0] * image.shape[1] <= FULL_SIZE_PIXELS or min(image.shape[:2]) < 2:
        yield scale, image
    while max(image.shape[:2]) > LARGEST_FACE and min(image.shape[:2]) >= 2:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        image = cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
        scale *= 2
        yield scale, image


def _tiles(image: np.ndarray, shape: tuple[int, int]) -> Iterator[tuple[int, int, np.ndarray]]:
    """Overlapping parts, so that memory is bounded. A face too large for the overlap is found at the next size."""
    overlap = 2 * STRIDES[-1]
    starts = [range(0, max(side - overlap, 1), step - overlap) for side, step in zip(image.shape, shape, strict=False)]
    for top, left in product(*starts):
        yield left, top, image[top : top + shape[0], left : left + shape[1]]


def _merge(scores: np.ndarray, weights: np.ndarray, points: np.ndarray) -> list[Face]:
    """Average the candidates of each face, which is steadier than keeping the best alone."""
    boxes = points[:, :2].reshape(-1, 4)
    waiting = np.argsort(-scores)
    faces = []
    while waiting.size:
        overlap = overlaps(boxes[waiting[:1]], boxes[waiting])[0]
        overlap[0] = 1
        voters = waiting[overlap >= 0.5]
        mean = np.average(points[voters], axis=0, weights=weights[voters])
        faces.append(Face(mean[:2].ravel(), mean[2:], float(scores[waiting[0]])))
        waiting = waiting[overlap < SAME_FACE_OVERLAP]
    return faces
