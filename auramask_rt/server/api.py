"""The routes that programs call."""

import io
from base64 import b64encode
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.security import HTTPBearer

from auramask_rt.runtime.choices.clip import TrackedFace, follow_faces
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.face import Face
from auramask_rt.runtime.looks import LOOKS, NO_LOOK
from auramask_rt.runtime.media.opening import open_media
from auramask_rt.runtime.media.still import Still
from auramask_rt.runtime.progress import tracked
from auramask_rt.runtime.protector import Protector
from auramask_rt.server.failures import Failure
from auramask_rt.server.forms import FileForm, ProtectForm, described
from auramask_rt.server.reports import FoundFace, FoundFaces, Looks, Report, ReportWithFile
from auramask_rt.server.uploads import Upload, read_form
from auramask_rt.server.workers import Workers

FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Failure, "description": "The request was refused, or its file is bad or was withheld."},
    503: {"model": Failure, "description": "The queue is full."},
}
COPY = {
    "model": ReportWithFile,
    "description": "The copy, in its original's format, summed up in headers that begin with `Aurart-`. Or JSON.",
    "content": {"image/*": {}, "video/*": {}},
}


def api_routes(protector: Protector, workers: Workers, *, has_token: bool) -> APIRouter:
    """Make the API's routes. `has_token` is for their description alone, since the guard checks the token."""
    router = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False))] if has_token else [])
    looks = Looks(looks=usable_looks(protector), default=protector.look.name)

    @router.post("/protect", openapi_extra=described(ProtectForm), responses={200: COPY, **FAILURES})
    async def protect(request: Request) -> Response:
        """Return a protected copy of a photo or a clip."""
        form = await read_form(request, ProtectForm)
        return await workers.run(lambda: _protected(protector, form), request.receive)

    @router.post("/faces", openapi_extra=described(FileForm), responses=FAILURES)
    async def faces(request: Request) -> FoundFaces:
        """Find the faces in a photo or a clip. Their boxes can go into the `faces` field of `/protect`."""
        form = await read_form(request, FileForm)
        return await workers.run(lambda: _found(protector, form.file), request.receive)

    @router.get("/looks")
    async def list_looks() -> Looks:
        """List the looks."""
        return looks

    return router


def usable_looks(protector: Protector) -> list[str]:
    """Return the looks that a protector's defense serves, which for a fused one is a single look."""
    looks = []
    for name in (NO_LOOK, *LOOKS):
        with suppress(AurartError):
            looks.append(protector.with_options(look=name).look.name)
    return looks


def _protected(base: Protector, form: ProtectForm) -> Response:
    protector, choices, copy = form.protector(base), form.choices(base), io.BytesIO()
    with open_media(form.file.content, form.file.name, keep_dates=form.keep_dates) as media:
        report = Report.of(protector.write_media(media, copy, allow_no_face=form.allow_no_face, choices=choices), media)
    if form.response == "json":
        whole = ReportWithFile(**vars(report), file=b64encode(copy.getbuffer()).decode())
        return Response(whole.model_dump_json(), media_type="application/json")
    return Response(copy.getvalue(), headers=report.headers(), media_type=report.media_type)


def _found(protector: Protector, file: Upload) -> FoundFaces:
    with open_media(file.content, file.name) as media:
        if isinstance(media, Still):
            pixels = media.pixels
            faces = [_described(face, protector.detector.is_confident(face)) for face in protector.detect(pixels)]
        else:
            frames, best = tracked((frame.pixels for frame in media.frames()), media.name), dict[int, TrackedFace]()
            for pixels, plan in follow_faces(protector.detector, frames):  # noqa: B007  (the last gives the size)
                for each in plan.faces:
                    known = best.setdefault(each.track, each)
                    best[each.track] = max(known, each, key=lambda seen: (seen.confident, seen.face.size))
            faces = [_described(each.face, each.confident, each.frame) for each in best.values()]
    return FoundFaces(width=pixels.shape[1], height=pixels.shape[0], faces=faces)


def _described(face: Face, confident: bool, frame: int | None = None) -> FoundFace:
    box, landmarks = (each.astype(float).round(1).tolist() for each in (face.box, face.landmarks))
    return FoundFace(box=box, landmarks=landmarks, score=round(float(face.score), 3), confident=confident, frame=frame)
