"""Compares the faces in one protected picture with those in its original, and in other photos of the people."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from auramask_rt.evaluate.audit.results import AuditedFace, Verdict
from auramask_rt.evaluate.judges.loading import JudgeDetector
from auramask_rt.evaluate.reports.thumbnails import thumbnail
from auramask_rt.evaluate.verification.conditions import JPEG_QUALITY, POSTED_SIDE, resized, through_jpeg
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.face import Face, same_face
from auramask_rt.runtime.faces.recogniser import Recogniser, names_of
from auramask_rt.runtime.media.folders import photos_in
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.runtime.parallel import parallel_map
from auramask_rt.runtime.progress import tracked

RECOMPRESSION = f"Recompressed means as a social network does it: at most {POSTED_SIDE} px, and JPEG {JPEG_QUALITY}."
ASPECT_TOLERANCE = 0.02
"""How far a copy's shape may be from its original's, as resizing rounds it."""

ByJudge = dict[str, np.ndarray]
"""One face's embedding, by each judge's name."""


class FaceComparer:
    """Holds the judges, their thresholds and the faces of the other photos. Threads may share it.

    Args:
        judges: recognisers that state their thresholds.
        detector: finds the faces for the judges.
        others: a folder with other photos of the same people.
    """

    def __init__(self, judges: Sequence[Recogniser], detector: JudgeDetector, others: Path | None = None) -> None:
        if not judges:
            raise AurartError("an audit needs a judge")
        self._judges, self._detector = dict(zip(names_of(judges), judges, strict=True)), detector
        self.thresholds = {judge.name: _threshold(judge) for judge in judges}
        self._others: list[ByJudge] = []
        if others:
            photos = photos_in([others])
            for faces in tracked(parallel_map(self._embed_photo, photos), "Other photos", len(photos)):
                self._others += faces
            if not self._others:
                raise AurartError(f"{others}: no face was found there")

    def compare(self, original: np.ndarray, copy: np.ndarray) -> list[AuditedFace]:
        """Judge each face of `copy`, as saved and recompressed. The list is empty if `original` shows no face.

        Raises `AurartError` if the two pictures have different shapes.
        """
        if abs(np.log(copy.shape[0] / copy.shape[1] * original.shape[1] / original.shape[0])) > ASPECT_TOLERANCE:
            raise AurartError("it is cropped or turned from its original")
        if not (faces := self._confident(self._detector(original))):
            return []
        recompressed = through_jpeg(resized(copy, min(POSTED_SIDE / max(copy.shape), 1)))
        versions = {
            name: (image, self._detector(image))
            for name, image in {"as saved": copy, "recompressed": recompressed}.items()
        }
        clean = [self._embed(original, face) for face in faces]
        audited = [self._judge(original, face, [own], versions) for face, own in zip(faces, clean, strict=True)]
        # A face that only the copy shows here was missed in the original, or is anyone's in a mirrored or shifted copy.
        for image, detections in versions.values():
            for face in (_moved(each, image, original) for each in self._confident(detections)):
                if not same_face(face, faces):
                    faces.append(face)
                    audited.append(self._judge(original, face, [self._embed(original, face), *clean], versions))
        return audited

    def _judge(
        self,
        original: np.ndarray,
        face: Face,
        originals: list[ByJudge],
        versions: dict[str, tuple[np.ndarray, list[Face]]],
    ) -> AuditedFace:
        """Compare what each version of the copy shows at `face` with `originals`, the people whom it could show."""
        own = {judge: [each[judge] for each in originals] for judge in self._judges}
        # Only the other faces that match the original are the person's. A stranger's match would be chance.
        elsewhere = {
            judge: [other[judge] for other in self._others if (own[judge] @ other[judge]).max() > threshold]
            for judge, threshold in self.thresholds.items()
        }
        trials, after = {}, ""
        for version, (image, detections) in versions.items():
            expected = _moved(face, original, image)
            # A face that the detector no longer finds is judged where it was: another detector may find it.
            embeddings = self._embed(image, same_face(expected, detections) or expected)
            after = after or thumbnail(image, expected.landmarks)
            trials[f"Its original, {version}"] = self._verdicts(embeddings, own)
            if self._others:
                trials[f"Other photos, {version}"] = self._verdicts(embeddings, elsewhere)
        return AuditedFace(before=thumbnail(original, face.landmarks), after=after, trials=trials)

    def _verdicts(self, embeddings: ByJudge, known: dict[str, list[np.ndarray]]) -> dict[str, Verdict | None]:
        verdicts: dict[str, Verdict | None] = dict.fromkeys(self._judges)
        for judge, threshold in self.thresholds.items():
            if known[judge]:
                best = float((known[judge] @ embeddings[judge]).max())
                verdicts[judge] = Verdict(best, best > threshold)
        return verdicts

    def _confident(self, faces: list[Face]) -> list[Face]:
        return [face for face in faces if face.score >= self._detector.confident_score]

    def _embed(self, image: np.ndarray, face: Face) -> ByJudge:
        embeddings = {name: judge.embed_face(image, face) for name, judge in self._judges.items()}
        # NaN exceeds no threshold, so it would pass.
        if broken := [name for name, each in embeddings.items() if not np.isfinite(each).all()]:
            raise AurartError(f"the judge {broken[0]} gave an embedding that is not a number")
        return embeddings

    def _embed_photo(self, path: Path) -> list[ByJudge]:
        image = read_photo(path).pixels
        return [self._embed(image, face) for face in self._confident(self._detector(image))]


def _moved(face: Face, source: np.ndarray, target: np.ndarray) -> Face:
    """Return where a face of the picture `source` is in `target`, the same picture at another size."""
    return face.transformed(np.eye(2, 3) * target.shape[0] / source.shape[0])


def _threshold(judge: Recogniser) -> float:
    if judge.stated_threshold is None:
        raise AurartError(
            f'{judge.path.with_suffix(".json")}: an audit needs the judge\'s "threshold", the cosine above which two '
            "faces match. `aurart evaluate` measures it."
        )
    return judge.stated_threshold
