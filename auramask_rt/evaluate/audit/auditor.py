"""Did it work on these photos? Each face of each copy is set against its original, and against other photos."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from auramask_rt.evaluate.audit.results import Audit, AuditedFace, AuditedPhoto, Verdict
from auramask_rt.evaluate.judges.loading import JudgeDetector
from auramask_rt.evaluate.reports.report import Judge
from auramask_rt.evaluate.reports.thumbnails import thumbnail
from auramask_rt.evaluate.verification.conditions import JPEG_QUALITY, POSTED_SIDE, resized, through_jpeg
from auramask_rt.evaluate.verification.copies import find_copies
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.face import Face, same_face
from auramask_rt.runtime.faces.recogniser import Recogniser, names_of
from auramask_rt.runtime.media.folders import find_files, photos_in
from auramask_rt.runtime.media.kinds import is_media, kind_of
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.runtime.parallel import parallel_map
from auramask_rt.runtime.protector import Protector

RECOMPRESSION = f"Recompressed means as a social network does it: at most {POSTED_SIDE} px, and JPEG {JPEG_QUALITY}."


class Auditor:
    def __init__(self, judges: Sequence[Recogniser], detector: JudgeDetector, others: Path | None = None) -> None:
        self._judges, self._detector = judges, detector
        self._thresholds = [_threshold(each) for each in judges]
        self._names = names_of(judges)
        self._others = [
            each for found in parallel_map(self._embed_all, photos_in([others] if others else [])) for each in found
        ]
        if others and not self._others:
            raise AurartError(f"{others}: no face was found there")

    def audit(self, originals: Path, copies: Path, protector: Protector) -> Audit:
        """Of two folders, or two files. Every copy is accounted for, since each is about to be shared.

        `protector` only tells which judges its defense was trained against.
        """
        shared = _media_in(copies)
        inside = copies.resolve()
        sources = [path for path in _media_in(originals) if not path.resolve().is_relative_to(inside)]
        if not shared or not sources:
            raise AurartError(f"{originals if shared else copies}: no photos there")
        if originals.is_file() and copies.is_file():
            source_of = {copies: originals}
        else:
            found = find_copies(
                [_within(each, originals) for each in sources], [_within(each, copies) for each in shared]
            )
            roots = [each if each.is_dir() else each.parent for each in (originals, copies)]
            source_of = {roots[1] / copy: roots[0] / source for source, copy in found.items()}
        results = parallel_map(lambda copy: self._photo(str(_within(copy, copies)), source_of.get(copy), copy), shared)
        judges = [
            Judge(
                name=each.name,
                trained_against=protector.backend.metadata.was_trained_against(each.sha256),
                threshold=threshold,
                threshold_is_published=True,
            )
            for each, threshold in zip(self._judges, self._thresholds, strict=True)
        ]
        return Audit(protector.defense.stem, judges, list(tqdm(results, total=len(shared), leave=False, disable=None)))

    def _photo(self, name: str, source: Path | None, copy: Path) -> AuditedPhoto:
        if source is None or kind_of(copy) != "photo":
            cause = "it is a video or an animation" if source else "no original has its name"
            return AuditedPhoto(name, note=f"Not checked: {cause}.", checked=False)
        try:
            original, saved = read_photo(source).pixels, read_photo(copy).pixels
        except AurartError as error:
            return AuditedPhoto(name, note=f"Not checked: {error}", checked=False)
        if abs(np.log(saved.shape[0] / saved.shape[1] * original.shape[1] / original.shape[0])) > 0.02:
            return AuditedPhoto(name, note="Not checked: it is cropped or turned from its original.", checked=False)
        recompressed = through_jpeg(resized(saved, min(POSTED_SIDE / max(saved.shape), 1)))
        versions = {
            key: (each, self._detector(each)) for key, each in {"as saved": saved, "recompressed": recompressed}.items()
        }
        faces = [self._face(original, face, versions) for face in self._sure_faces(original)]
        return AuditedPhoto(name, faces, None if faces else "No face was found in its original.")

    def _face(
        self, original: np.ndarray, face: Face, versions: dict[str, tuple[np.ndarray, list[Face]]]
    ) -> AuditedFace:
        clean = self._embed(original, face)
        # Only the other faces that match the original are the person's. A stranger's match would be chance.
        theirs = [
            [other[index] for other in self._others if other[index] @ clean[index] > threshold]
            for index, threshold in enumerate(self._thresholds)
        ]
        trials, after = {}, ""
        for version, (image, found) in versions.items():
            expected = face.transformed(np.eye(2, 3) * image.shape[0] / original.shape[0])
            # A face that the detector no longer finds is judged where it was: another detector may find it.
            embeddings = self._embed(image, same_face(expected, found) or expected)
            after = after or thumbnail(image, expected.landmarks)
            trials[f"Its original, {version}"] = self._verdicts(embeddings, [[each] for each in clean])
            if self._others:
                trials[f"Other photos, {version}"] = self._verdicts(embeddings, theirs)
        return AuditedFace(thumbnail(original, face.landmarks), after, trials)

    def _verdicts(self, embeddings: list[np.ndarray], known: list[list[np.ndarray]]) -> dict[str, Verdict | None]:
        verdicts: dict[str, Verdict | None] = {}
        for name, threshold, embedding, faces in zip(self._names, self._thresholds, embeddings, known, strict=True):
            best = max((float(each @ embedding) for each in faces), default=None)
            verdicts[name] = None if best is None else Verdict(best, best > threshold)
        return verdicts

    def _sure_faces(self, image: np.ndarray) -> list[Face]:
        return [face for face in self._detector(image) if face.score >= self._detector.confident_score]

    def _embed(self, image: np.ndarray, face: Face) -> list[np.ndarray]:
        return [judge.embed_face(image, face) for judge in self._judges]

    def _embed_all(self, path: Path) -> list[list[np.ndarray]]:
        image = read_photo(path).pixels
        return [self._embed(image, face) for face in self._sure_faces(image)]


def _threshold(judge: Recogniser) -> float:
    if judge.stated_threshold is None:
        raise AurartError(
            f'{judge.path.with_suffix(".json")}: an audit needs the judge\'s "threshold", the cosine above which two '
            "faces match. `aurart evaluate --json` gives it."
        )
    return judge.stated_threshold


def _media_in(path: Path) -> list[Path]:
    return list(filter(is_media, find_files(path))) if path.is_dir() else [path]


def _within(path: Path, root: Path) -> Path:
    return path.relative_to(root) if root.is_dir() else Path(path.name)
