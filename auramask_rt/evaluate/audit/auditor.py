"""Audits protected files: pairs each with its original, and checks whether a face in it still matches."""

from collections.abc import Sequence
from pathlib import Path

from auramask_rt.evaluate.audit.comparison import FaceComparer
from auramask_rt.evaluate.audit.results import Audit, AuditedFace, AuditedFile
from auramask_rt.evaluate.audit.sampling import sampled_pairs
from auramask_rt.evaluate.judges.loading import JudgeDetector
from auramask_rt.evaluate.reports.report import Judge
from auramask_rt.evaluate.verification.copies import find_copies
from auramask_rt.runtime.errors import AurartError, NoFaceError
from auramask_rt.runtime.faces.recogniser import BUNDLED_RECOGNISER, Recogniser
from auramask_rt.runtime.files import real_path
from auramask_rt.runtime.media.animation import Animation
from auramask_rt.runtime.media.clip import Clip, Frame
from auramask_rt.runtime.media.folders import find_files
from auramask_rt.runtime.media.kinds import is_media, kind_of
from auramask_rt.runtime.media.opening import open_media
from auramask_rt.runtime.media.still import Still
from auramask_rt.runtime.parallel import parallel_map
from auramask_rt.runtime.progress import tracked
from auramask_rt.runtime.protector import Protector

SAMPLE_INTERVAL = 0.25
NO_FACE = "no face was found in its original, so one may have been missed"


class Auditor:
    """Checks whether protected files still match their originals.

    Args:
        judges: recognisers that state their thresholds.
        detector: finds the faces for the judges.
        others: a folder with other photos of the same people, to match against too.
        interval: the seconds between the checked frames of a video. 0 checks them all, as in an animation.
    """

    def __init__(
        self,
        judges: Sequence[Recogniser],
        detector: JudgeDetector,
        others: Path | None = None,
        *,
        interval: float = SAMPLE_INTERVAL,
    ) -> None:
        if not interval >= 0:
            raise AurartError(f"the interval is in seconds and must be 0 or more, not {interval}")
        self._judges, self._interval = judges, interval
        self._comparer = FaceComparer(judges, detector, others)

    def audit(self, originals: Path, copies: Path, protector: Protector) -> Audit:
        """Audit two folders, or two files. Every copy gets a result, since each is about to be shared.

        `protector` only tells which judges its defense was fitted against.
        """
        source_of = _pair_files(originals, copies)

        def check(copy: Path | AuditedFile) -> AuditedFile:
            return self._check(str(_within(copy, copies)), source_of[copy], copy) if isinstance(copy, Path) else copy

        def check_if_still(copy: Path) -> Path | AuditedFile:
            return check(copy) if kind_of(copy) == "photo" else copy

        # A clip is checked in this thread, where its frames can share the cores and Ctrl-C can stop it.
        files = list(tracked(map(check, parallel_map(check_if_still, list(source_of))), "Auditing", len(source_of)))
        judges = [
            Judge(
                name=judge.name,
                # Whatever the defense, `apply` strengthens a photo until the bundled recogniser fails to match it.
                trained_against=judge.path == BUNDLED_RECOGNISER or judge.is_among(protector.backend.metadata.targets),
                threshold=self._comparer.thresholds[judge.name],
                threshold_is_published=True,
            )
            for judge in self._judges
        ]
        return Audit(defense=protector.defense.stem, judges=judges, photos=files)

    def _check(self, name: str, source: Path | None, copy: Path) -> AuditedFile:
        try:
            if copy.is_dir():
                raise AurartError("it is a folder that can't be read, or a link to a folder above")
            if source is None:
                raise AurartError("no original has its name")
            with open_media(source) as original, open_media(copy) as protected:
                if isinstance(original, Clip) and isinstance(protected, Clip):
                    return self._check_clip(name, original, protected)
                if not (isinstance(original, Still) and isinstance(protected, Still)):
                    raise AurartError("one of it and its original is a photo, and the other a clip")
                if not (faces := self._comparer.compare(original.pixels, protected.pixels)):
                    raise NoFaceError(NO_FACE)
                return AuditedFile(name=name, faces=faces)
        except AurartError as error:
            return AuditedFile(name=name, note=f"Not checked: {str(error).rstrip('.')}.", checked=False)

    def _check_clip(self, name: str, original: Clip, copy: Clip) -> AuditedFile:
        def compare(frames: tuple[Frame, Frame]) -> tuple[float, list[AuditedFace]]:
            before, after = frames
            return after.span.start, self._comparer.compare(before.pixels, after.pixels)

        pairs = sampled_pairs(original.frames(), copy.frames(), 0 if isinstance(copy, Animation) else self._interval)
        checked = matching = 0
        shown: list[AuditedFace] = []
        shown_time = 0.0
        for time, faces in tracked(parallel_map(compare, pairs), name):
            matches = any(face.matched_by for face in faces)
            if not matching and (matches or len(faces) > len(shown)):
                shown, shown_time = faces, time
            checked += bool(faces)
            matching += matches
        if not checked:
            raise NoFaceError(NO_FACE)
        return AuditedFile(name=name, faces=shown, checked_frames=checked, matching_frames=matching, time=shown_time)


def _pair_files(originals: Path, copies: Path) -> dict[Path, Path | None]:
    """Return each copy's original, or None where it has none."""
    shared, inside = _media_in(copies), real_path(copies)
    sources = [path for path in _media_in(originals) if not real_path(path).is_relative_to(inside)]
    if not shared or not sources:
        raise AurartError(f"{originals if shared else copies}: no photos or videos there")
    if originals.is_file() and copies.is_file():
        return {copies: originals}
    source_at = {_within(path, originals): path for path in sources}
    found = find_copies(list(source_at), [_within(path, copies) for path in shared])
    source_of = {copy: source_at[source] for source, copy in found.items()}
    return {path: source_of.get(_within(path, copies)) for path in shared}


def _media_in(path: Path) -> list[Path]:
    # A subfolder that was not read is listed too, so that it can't pass unseen.
    return [each for each in find_files(path) if each.is_dir() or is_media(each)] if path.is_dir() else [path]


def _within(path: Path, root: Path) -> Path:
    return path.relative_to(root) if root.is_dir() else Path(path.name)
