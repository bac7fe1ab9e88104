"""Detects the faces in a picture, from a close-up to a crowd, at any angle."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.detector_settings import METADATA_KEY, DetectorSettings
from auramask_rt.runtime.faces.face import Face
from auramask_rt.runtime.faces.proposals import build_pyramid, propose_faces
from auramask_rt.runtime.faces.refinement import refine_with_turned_views, view_faces
from auramask_rt.runtime.faces.suppression import without_parts
from auramask_rt.runtime.faces.turns import detect_at_every_turn
from auramask_rt.runtime.faces.yunet import YuNetLike, download_yunet
from auramask_rt.runtime.models.locations import BUNDLED

BUNDLED_DETECTOR = BUNDLED / "detector.onnx"
# The second is the name that releases up to 0.2.1 wrote.
PROPOSAL_SUFFIXES = (".proposals.onnx", ".scout.onnx")

# Above this many pixels the search starts at half size, which still shows it a face of 24 px.
FULL_SIZE_PIXELS = 2_500_000
FULL_SIZE_FRAME_PIXELS = 350_000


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
        if min_score is not None:
            self.settings = self.settings.with_min_score(min_score)
        beside = next(filter(Path.is_file, map(self.path.with_suffix, PROPOSAL_SUFFIXES)), None)
        if self.settings.search_turns and not beside:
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
        return self._detect(image, full_size_pixels, None)

    def detect_in_frame(self, frame: np.ndarray, index: int) -> list[Face]:
        """Detect the faces in the frame number `index` of a video, which is searched less closely than a photo."""
        return self._detect(frame, FULL_SIZE_FRAME_PIXELS, index)

    def _detect(self, image: np.ndarray, full_size_pixels: int, frame_index: int | None) -> list[Face]:
        pyramid, settings = build_pyramid(image), self.settings
        first = int(image.shape[0] * image.shape[1] > full_size_pixels and len(pyramid) > 1)
        if settings.search_turns:
            faces = detect_at_every_turn(self._proposer, self._refiner, pyramid, first, settings, frame_index)
        else:
            proposals = propose_faces(self._proposer, pyramid, first, settings.proposal_score)
            faces = refine_with_turned_views(self._refiner, self._proposer, pyramid, proposals, settings.upright_score)
        kept = sorted((face for face in faces if face.score >= settings.tentative_score), key=lambda face: -face.score)
        return without_parts(kept, settings.nested_score)

    def propose(self, image: np.ndarray) -> list[Face]:
        """Run the first stage alone, upright and from full size, and give its proposals, highest score first."""
        return propose_faces(self._proposer, build_pyramid(image), 0, self.settings.proposal_score)

    def refine(self, image: np.ndarray, face: Face) -> Face:
        """Run the second stage alone where `face` is expected, and give its score and landmarks there."""
        (seen,) = view_faces(self._refiner, [image], [(face, 0)], stretch=self.settings.search_turns)
        return replace(seen, box=face.box)


def proposal_path(detector: Path) -> Path:
    """Give the path at which the proposal detector of the ONNX file `detector` is written."""
    return detector.with_suffix(PROPOSAL_SUFFIXES[0])
