"""What the API says about a file."""

from pathlib import PurePath
from typing import Any, Literal
from urllib.parse import quote

from pydantic import BaseModel, Field

from auramask_rt.runtime.media.clip import Clip
from auramask_rt.runtime.media.still import Still
from auramask_rt.runtime.results import FaceResult, FileResult, status_of

MEDIA_TYPES = {
    **{f".{name}": f"image/{name}" for name in ("png", "webp", "heic", "avif", "tiff", "bmp", "gif")},
    **{".jpg": "image/jpeg", ".mp4": "video/mp4", ".mov": "video/quicktime"},
    **{".mkv": "video/x-matroska", ".webm": "video/webm"},
}


class Report(BaseModel):
    """What was done to a file, with the keys of `aurart apply --json`."""

    status: Literal["protected", "left", "look_only"]
    name: str = Field(description="A name for the copy, which says whether it is protected.")
    media_type: str
    faces: int = Field(description="How many faces were protected or hidden. For a clip, in the frame that has most.")
    face_results: list[FaceResult]
    frames: int | None
    checked_frames: int
    matching_frames: int
    stretches_without_face: list[tuple[float, float]]

    @classmethod
    def of(cls, result: FileResult, media: Still | Clip) -> "Report":
        """Describe the copy of `media`."""
        status = status_of(len(result.faces), result.face_results)
        # An earlier copy's mark must not stay in the name of one that is not protected.
        stem = PurePath(media.name).stem.removesuffix("-protected").removesuffix("-NOT")
        figures: dict[str, Any] = vars(result) | {"faces": len(result.faces)}
        return cls(
            **figures,
            status=status,
            name=f"{stem}-{'protected' if status == 'protected' else 'NOT-protected'}{media.suffix}",
            media_type=MEDIA_TYPES[media.suffix],
        )

    def headers(self) -> dict[str, str]:
        """Sum the report up for a response whose body is the file. A crowd's faces would not fit in headers."""
        actions = [each.action for each in self.face_results if each.confident]
        figures: dict[str, object] = {"Status": self.status, "Protected": actions.count("protect")}
        figures |= {"Hidden": actions.count("hide"), "Left": actions.count("leave")}
        if self.frames is not None:
            bare = sum(end - start for start, end in self.stretches_without_face)
            figures |= {"Frames": self.frames, "Checked-Frames": self.checked_frames}
            figures |= {"Matching-Frames": self.matching_frames, "Seconds-Without-Face": f"{bare:.2f}"}
        disposition = f"attachment; filename*=UTF-8''{quote(self.name, safe='')}"
        return {"Content-Disposition": disposition} | {f"Aurart-{name}": str(each) for name, each in figures.items()}


class ReportWithFile(Report):
    """A report, and the copy itself."""

    file: str = Field(description="The copy, in base64.")


class FoundFace(BaseModel):
    """A face, in the pixels of the picture as a viewer shows it."""

    box: list[float] = Field(description="Left, top, right and bottom.")
    landmarks: list[list[float]] = Field(description="The eyes, the nose tip and the mouth corners.")
    score: float
    confident: bool = Field(description="Whether it counts as a face.")
    frame: int | None = Field(description="In a clip, the frame in which this face is largest.")


class FoundFaces(BaseModel):
    """The faces of a photo, or one for each track of a clip."""

    width: int
    height: int
    faces: list[FoundFace]


class Looks(BaseModel):
    """The looks that this server's defense can be used with."""

    looks: list[str]
    default: str
