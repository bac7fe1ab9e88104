"""Detects the faces in a picture, from a close-up to a crowd, at any angle."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.alignment import shrunk
from auramask_rt.runtime.faces.detector_settings import METADATA_KEY, DetectorSettings
from auramask_rt.runtime.faces.exposure import brightened
from auramask_rt.runtime.faces.face import Face
from auramask_rt.runtime.faces.refinement import refine_any_angle, refine_upright, view_faces
from auramask_rt.runtime.faces.suppression import merge_proposals, without_parts
from auramask_rt.runtime.faces.yunet import YuNetLike, download_yunet
from auramask_rt.runtime.models.locations import BUNDLED

BUNDLED_DETECTOR = BUNDLED / "detector.onnx"
# The second is the name that releases up to 0.2.1 wrote.
PROPOSAL_SUFFIXES = (".proposals.onnx", ".scout.onnx")

# The network sees the picture at halving sizes, so it only has to know faces up to this size.
LARGEST_FACE = 112
# Above this many pixels the search starts at half size, which still shows it a face of 24 px.
FULL_SIZE_PIXELS = 2_500_000
FULL_SIZE_FRAME_PIXELS = 350_000
# A proposal smaller than this is left to the size before, which showed the same place in more detail.
SMALLEST_WHEN_HALVED = 20


class Detector:
    """Detects faces in two stages: one network proposes them, and one checks each in a view of its own.

    Args:
        source: an ONNX file with YuNet's outputs, `"yunet"` for YuNet from its makers' Hugging Face repo, or None
            for the bundled detector. `NAME.proposals.onnx` beside `NAME.onnx` is its proposal detector. Without
            one, the same network serves both stages.
        min_score: the least score of a detection, in place of the file's own `tentative_score`.
    """

    def __init__(self, source: str | Path | None = None, min_score: float | None = None) -> None:
        self.source = source
        self.path = download_yunet() if source == "yunet" else Path(source or BUNDLED_DETECTOR)
        self._refiner = YuNetLike(self.path)
        self.settings = DetectorSettings.from_json(self._refiner.properties.get(METADATA_KEY), self.path)
        if not source:
            self.settings = replace(self.settings, confident_score=0.9)
        if min_score is not None:
            self.settings = self.settings.with_min_score(min_score)
        beside = next(filter(Path.is_file, map(self.path.with_suffix, PROPOSAL_SUFFIXES)), None)
        if self.settings.any_angle and not beside:
            raise AurartError(f"{self.path}: needs its proposal detector, {proposal_path(self.path).name}, beside it")
        self.files = [self.path, beside] if beside else [self.path]
        self._proposer = YuNetLike(beside) if beside else self._refiner

    @property
    def confident_score(self) -> float:
        """Give the least score of a detection that counts as a face. One below it is tentative."""
        return self.settings.confident_score

    def is_confident(self, face: Face) -> bool:
        """Say whether the detection `face` counts as a face."""
        return face.score >= self.confident_score

    def __call__(self, image: np.ndarray, full_size_pixels: int = FULL_SIZE_PIXELS) -> list[Face]:
        """Detect the confident and the tentative faces in an RGB uint8 picture, highest score first.

        Args:
            full_size_pixels: a picture with more pixels is searched from half size, for faces of about 24 px and up.
        """
        pyramid, settings = build_pyramid(image), self.settings
        proposals = self.propose(pyramid, full_size_pixels)
        if settings.any_angle:
            faces = refine_any_angle(self._refiner, pyramid, proposals, settings.upright_score)
        else:
            faces = refine_upright(self._refiner, self._proposer, pyramid, proposals, settings.upright_score)
        kept = sorted((face for face in faces if face.score >= settings.tentative_score), key=lambda face: -face.score)
        return without_parts(kept, settings.nested_score)

    def detect_in_frame(self, frame: np.ndarray) -> list[Face]:
        """Detect the faces in a frame of a video, which is searched from half size sooner than a photo is."""
        return self(frame, FULL_SIZE_FRAME_PIXELS)

    def propose(self, pyramid: list[np.ndarray], full_size_pixels: int = FULL_SIZE_PIXELS) -> list[Face]:
        """Run the first stage alone on a picture's `build_pyramid`, and give its proposals, highest score first."""
        image = pyramid[0]
        step = max(min(image.shape[:2]) // 32, 1)
        sample = image[::step, ::step]
        found: list[tuple[np.ndarray, ...]] = []
        first = int(image.shape[0] * image.shape[1] > full_size_pixels and len(pyramid) > 1)
        for halvings, level in enumerate(pyramid[first:], first):
            scores, points = self._proposer(brightened(level, sample), self.settings.proposal_score)
            sizes = (points[:, 1] - points[:, 0]).max(axis=1)
            kept = sizes >= (SMALLEST_WHEN_HALVED if found else 0)
            # A face that was large where it was seen has the more exact landmarks.
            weights = scores**4 * np.minimum(sizes, LARGEST_FACE / 2) ** 2
            found.append((scores[kept], weights[kept], (points[kept] + 0.5) * 2**halvings - 0.5))
        return merge_proposals(*(np.concatenate(column) for column in zip(*found, strict=True)))

    def refine(self, image: np.ndarray, face: Face) -> Face:
        """Run the second stage alone where `face` is expected, and give its score and landmarks there."""
        return view_faces(self._refiner, [image], [(face, 0)])[0]


def build_pyramid(image: np.ndarray) -> list[np.ndarray]:
    """Give `image` and its halvings, down to the first that is no larger than `LARGEST_FACE`."""
    pyramid = [image]
    while max(pyramid[-1].shape[:2]) > LARGEST_FACE and min(pyramid[-1].shape[:2]) >= 2:
        pyramid.append(shrunk(pyramid[-1], 2))
    return pyramid


def proposal_path(detector: Path) -> Path:
    """Give the path at which the proposal detector of the ONNX file `detector` is written."""
    return detector.with_suffix(PROPOSAL_SUFFIXES[0])
