"""What an audit found."""

from dataclasses import dataclass, field

from auramask_rt.evaluate.reports.report import Judge


@dataclass(frozen=True)
class Verdict:
    similarity: float
    matches: bool


@dataclass(frozen=True)
class AuditedFace:
    before: str
    after: str
    trials: dict[str, dict[str, Verdict | None]]
    """By judge. None where it finds the person in none of the other photos, even unprotected."""

    @property
    def matched_by(self) -> list[str]:
        return sorted({judge for each in self.trials.values() for judge, it in each.items() if it and it.matches})


@dataclass(frozen=True)
class AuditedPhoto:
    name: str
    faces: list[AuditedFace] = field(default_factory=list)
    note: str | None = None
    checked: bool = True

    @property
    def passed(self) -> bool:
        return self.checked and not any(face.matched_by for face in self.faces)


@dataclass(frozen=True)
class Audit:
    defense: str
    judges: list[Judge]
    photos: list[AuditedPhoto]

    @property
    def passed(self) -> bool:
        return all(photo.passed for photo in self.photos) and any(photo.faces for photo in self.photos)

    @property
    def summary(self) -> str:
        faces = [face for photo in self.photos for face in photo.faces]
        unchecked = sum(not photo.checked for photo in self.photos)
        return (
            f"Files: {len(self.photos)}. Faces checked: {len(faces)}. "
            f"Faces that still match: {sum(bool(face.matched_by) for face in faces)}."
            + (f" Files not checked: {unchecked}." if unchecked else "")
        )
