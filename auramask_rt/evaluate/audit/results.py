"""The results of an audit. The fields' names are the keys of `aurart audit --json`."""

from dataclasses import dataclass, field

from auramask_rt.evaluate.reports.report import Judge


@dataclass(frozen=True)
class Verdict:
    """One judge's comparison of two faces."""

    similarity: float
    matches: bool


@dataclass(frozen=True, kw_only=True)
class AuditedFace:
    """One face of a copy, and every comparison that was made with it."""

    before: str
    """The original face as a data URL, for the HTML report alone. `after` is the copy's."""
    after: str
    trials: dict[str, dict[str, Verdict | None]]
    """By what was compared, then by judge. None where the judge finds the person in none of the other photos."""

    @property
    def matched_by(self) -> list[str]:
        """The judges that matched it in any comparison."""
        return sorted({judge for each in self.trials.values() for judge, it in each.items() if it and it.matches})


@dataclass(frozen=True, kw_only=True)
class AuditedFile:
    """One protected photo, animation or video."""

    name: str
    faces: list[AuditedFace] = field(default_factory=list)
    """For a clip, those of one frame: the first in which a face matches, or else the first with most faces."""
    note: str | None = None
    """Why it could not be checked."""
    checked: bool = True
    checked_frames: int | None = None
    """How many sampled frames of a clip have a face. None for a photo."""
    matching_frames: int | None = None
    """In how many of those a face still matches."""
    time: float | None = None
    """When the frame that `faces` are from is shown, in seconds."""

    @property
    def passed(self) -> bool:
        """Whether faces were found and checked, and none still matches."""
        return self.checked and bool(self.faces) and not any(face.matched_by for face in self.faces)

    @property
    def summary(self) -> str:
        """The result in one sentence."""
        if self.note:
            return self.note
        if self.passed:
            frames = f" in {_count(self.checked_frames, 'checked frame')}" if self.checked_frames else ""
            return f"{_count(len(self.faces), 'face')}, no match{frames}."
        matches = "; ".join(
            f"face {number} STILL MATCHES for {', '.join(face.matched_by)}"
            for number, face in enumerate(self.faces, 1)
            if face.matched_by
        )
        if not (self.checked_frames and self.matching_frames):
            return f"{matches}."
        return (
            f"{matches} at {self.time:.2f} s. A face matches in {self.matching_frames} of "
            f"{_count(self.checked_frames, 'checked frame')} ({self.matching_frames / self.checked_frames:.0%})."
        )


@dataclass(frozen=True, kw_only=True)
class Audit:
    """The results for all of the protected files."""

    defense: str
    judges: list[Judge]
    photos: list[AuditedFile]
    """Every protected file, clips included."""

    @property
    def passed(self) -> bool:
        """Whether every file passed."""
        return bool(self.photos) and all(file.passed for file in self.photos)

    @property
    def summary(self) -> str:
        """The totals, in a line."""
        faces = [face for file in self.photos for face in file.faces]
        unchecked = sum(not file.checked for file in self.photos)
        return (
            f"Files: {len(self.photos)}. Faces checked: {len(faces)}. "
            f"Faces that still match: {sum(bool(face.matched_by) for face in faces)}."
            + (f" Files not checked: {unchecked}." if unchecked else "")
        )

    @property
    def caveat(self) -> str:
        """What a pass does not show, given which judges the defense was fitted against."""
        fitted = [judge.name for judge in self.judges if judge.trained_against]
        if not fitted:
            return "Other recognisers may match what these judges do not."
        judges = f"the {' and '.join(fitted)} judge" + "s" * (len(fitted) > 1)
        caveat = f"The defense was fitted against {judges}, so a pass there says little about other recognisers."
        if len(fitted) == len(self.judges):
            caveat += " For an independent check, add a judge that it has not seen."
        return caveat


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
