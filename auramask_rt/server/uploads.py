"""Reads a multipart form into memory. FastAPI's own reader would put each large file on the disk."""

import re
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import core_schema
from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from auramask_rt.server.failures import RequestError

Form = TypeVar("Form", bound=BaseModel)
MAX_PARTS = 64
MAX_NAME_LENGTH = 200


@dataclass(frozen=True)
class Upload:
    """One file of a request."""

    name: str
    content: bytes = field(repr=False)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.is_instance_schema(cls)

    @classmethod
    def __get_pydantic_json_schema__(cls, *_: Any) -> dict[str, str]:
        return {"type": "string", "format": "binary"}


class _InMemory(MultiPartParser):
    spool_max_size = 0  # never
    is_whole = False

    def on_end(self) -> None:
        self.is_whole = True


async def read_form(request: Request, model: type[Form]) -> Form:
    """Read and check a request's form. A field that is unknown, doubled or cut off could be one that hides someone."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise RequestError("bad_request", "send a multipart form, with the photo or clip in its field `file`")
    parser = _InMemory(request.headers, request.stream(), max_files=MAX_PARTS, max_fields=MAX_PARTS)
    try:
        parts = await parser.parse()
    except (MultiPartException, FormParserError) as error:
        raise RequestError("bad_request", f"the form is malformed: {error}") from None
    except ClientDisconnect:
        raise RequestError("cancelled", "the client left") from None
    try:
        if not parser.is_whole:
            raise RequestError("bad_request", "the form is cut short")
        values: dict[str, Any] = {}
        for name in parts:
            given = [await _read(each) if isinstance(each, UploadFile) else each for each in parts.getlist(name)]
            known = model.model_fields.get(name)
            is_repeatable = known and get_origin(known.annotation) is tuple
            if len(given) > 1 and not is_repeatable:
                raise RequestError("bad_request", f"{name}: is given more than once")
            values[name] = given if is_repeatable else given[0]
        return model.model_validate(values)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, each['loc']))}: {_explained(each)}" for each in error.errors())
        raise RequestError("bad_request", "; ".join(problems)) from None
    finally:
        await parts.close()


def _explained(problem: Any) -> str:
    return "must be a file" if problem["type"] == "is_instance_of" else problem["msg"].removeprefix("Value error, ")


async def _read(part: UploadFile) -> Upload:
    name = re.split(r"[/\\]", part.filename or "")[-1][-MAX_NAME_LENGTH:]
    return Upload(name or "upload", await part.read())
