"""Turns whatever stops a request into a status, and its cause into JSON."""

import logging
import traceback

from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from auramask_rt.runtime.errors import AurartError, NoFaceError, StillMatchesError
from auramask_rt.runtime.results import FaceResult

STATUSES = {
    "bad_request": 400,
    "unauthorised": 401,
    "forbidden": 403,
    "stalled": 408,
    "too_large": 413,
    "bad_file": 422,
    "no_face": 422,
    "still_matches": 422,
    "cancelled": 499,
    "server_error": 500,
    "busy": 503,
}
HEADERS = {"unauthorised": {"WWW-Authenticate": "Bearer"}, "busy": {"Retry-After": "1"}}


class RequestError(Exception):
    """Ends a request with one of the causes in `STATUSES`."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class Failure(BaseModel):
    """Why a request got no result."""

    error: str = Field(description=f"One of {', '.join(STATUSES)}.")
    message: str = Field(description="The cause, in words.")
    face_results: list[FaceResult] = Field(default=[], description="For still_matches, which faces do.")

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        """Describe an exception. One that is a fault of the server's is logged, without its message."""
        if isinstance(error, RequestError):
            return cls(error=error.cause, message=str(error))
        if isinstance(error, StillMatchesError):
            return cls(error="still_matches", message=str(error), face_results=list(error.face_results))
        if isinstance(error, AurartError):
            return cls(error="no_face" if isinstance(error, NoFaceError) else "bad_file", message=str(error))
        if isinstance(error, OSError):  # nothing is written to a disk, so it comes from an encoder
            return cls(error="bad_file", message=f"its copy can't be encoded: {error.strerror or error}")
        # The message could quote the upload or its name.
        trace = "".join(traceback.format_tb(error.__traceback__))
        logging.getLogger(__name__).error("A request failed with %s:\n%s", type(error).__name__, trace)
        return cls(error="server_error", message=f"the server failed with {type(error).__name__}")

    def response(self) -> JSONResponse:
        """Return the HTTP response."""
        return JSONResponse(self.model_dump(), STATUSES[self.error], HEADERS.get(self.error))


async def no_such_route(_request: object, error: HTTPException) -> JSONResponse:
    """Give the router's own 404 and 405 the shape of every other failure."""
    failure = Failure(error="bad_request", message=error.detail)
    return JSONResponse(failure.model_dump(), error.status_code, error.headers)
