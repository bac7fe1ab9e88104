"""The fields that the API takes."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, Json, field_validator

from auramask_rt.runtime.choices import Action, Box, Choices, FaceChoice
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.looks import LOOKS, NO_LOOK
from auramask_rt.runtime.options import EFFORTS, MAX_STRENGTH
from auramask_rt.runtime.protector import Protector
from auramask_rt.server.failures import RequestError
from auramask_rt.server.uploads import Upload

MAX_FACE_CHOICES = 500


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class FileForm(_Strict):
    """A file alone."""

    file: Upload = Field(description="A photo or a clip.")


class FaceField(_Strict):
    """One choice by place, with the fields of `FaceChoice`."""

    box: Box
    action: Action = "protect"
    redo: int = 0
    frame: int | None = None


class LookForm(FileForm):
    """A file, and a look for it."""

    look: str | None = Field(None, json_schema_extra={"enum": [*LOOKS, NO_LOOK]})
    look_strength: float | None = Field(None, ge=0, le=1, description="How much of the look to apply.")

    @field_validator("look")
    @classmethod
    def _known_look(cls, look: str) -> str:
        if look.lower() not in (*LOOKS, NO_LOOK):
            raise ValueError(f"no look is called {look!r}; GET /looks lists them")
        return look.lower()


class ProtectForm(LookForm):
    """A file, the options of `aurart apply`, and the choices for its faces. What is left out is the server's own."""

    strength: float | None = Field(None, gt=0, le=MAX_STRENGTH, description="More protects better and shows more.")
    effort: str | None = Field(None, json_schema_extra={"enum": [*EFFORTS]})
    verify: bool | None = Field(None, description="Whether to withhold a photo in which a face still matches.")
    seed: int | None = Field(None, ge=0, description="Makes the result repeatable. Keep it secret.")
    allow_no_face: bool = Field(False, description="Return a file in which no face is found, with the look alone.")
    keep_dates: bool = Field(False, description="Keep the capture time, and no other metadata.")
    hide: tuple[Upload, ...] = Field((), description="A reference photo of each person to hide.")
    leave: tuple[Upload, ...] = Field((), description="A reference photo of each person to leave unprotected.")
    faces: Json[list[FaceField]] = Field(
        [],
        description='Choices by place, as JSON: [{"box": [left, top, right, bottom], "action": "hide"}]. An action is '
        "protect, hide or leave. `redo`, a number, gives a face another key. A box in a clip also needs its `frame`.",
    )
    response: Literal["file", "json"] = Field("file", description="json gives the file in base64, with every face.")

    def protector(self, base: Protector) -> Protector:
        """Return `base` with this form's options."""
        try:
            options = {"look", "look_strength", "strength", "effort", "verify", "seed"}
            return base.with_options(**self.model_dump(include=options))
        except AurartError as error:
            raise RequestError("bad_request", str(error).removeprefix(f"{base.defense}: ")) from None

    def choices(self, protector: Protector) -> Choices:
        """Return this form's choices, with the people of its reference photos recognised."""
        if len(self.faces) > MAX_FACE_CHOICES:
            raise RequestError("bad_request", f"faces: at most {MAX_FACE_CHOICES} choices")
        try:
            faces = [FaceChoice(**each.model_dump()) for each in self.faces]
        except AurartError as error:
            raise RequestError("bad_request", f"faces: {error}") from None
        return Choices(
            faces,
            hide=[protector.person(each.content, each.name) for each in self.hide],
            leave=[protector.person(each.content, each.name) for each in self.leave],
        )


def described(form: type[BaseModel]) -> dict[str, Any]:
    """Return a form's part of a route's OpenAPI description."""
    schema = form.model_json_schema()
    schema.pop("$defs", None)
    for each in schema["properties"].values():
        each.pop("contentSchema", None)
        if "contentMediaType" in each:
            each["default"] = "[]"
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}
