"""The page, and the routes that only it calls. They are no part of the API, and may change with the page."""

import asyncio
from pathlib import Path

from fastapi import APIRouter, Request, Response
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from auramask_rt.runtime.looks import load_look
from auramask_rt.runtime.media.folders import SUFFIXES
from auramask_rt.runtime.media.opening import open_media
from auramask_rt.runtime.media.still import Still
from auramask_rt.runtime.media.video import VIDEO_SUFFIXES
from auramask_rt.runtime.progress import Progress, report
from auramask_rt.runtime.protector import Protector
from auramask_rt.server.api import usable_looks
from auramask_rt.server.failures import Failure, RequestError
from auramask_rt.server.forms import LookForm, ProtectForm
from auramask_rt.server.previews import SCREEN_SIDE, as_jpeg, under_looks
from auramask_rt.server.review import Part, review
from auramask_rt.server.settings import ServerSettings, is_loopback
from auramask_rt.server.uploads import read_form
from auramask_rt.server.workers import Workers

PAGE = Path(__file__).parent / "page"
# Not from `mimetypes`, which on Windows may call JavaScript plain text.
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
SENDING = "sending"


def page_routes(protector: Protector, workers: Workers, settings: ServerSettings) -> APIRouter:
    """Make the page's routes."""
    router, looks = APIRouter(include_in_schema=False), usable_looks(protector)

    def add_file(path: Path) -> None:
        address, content = "/" if path.name == "index.html" else f"/static/{path.name}", path.read_bytes()
        router.add_api_route(address, lambda: Response(content, media_type=TYPES[path.suffix]))

    for path in PAGE.iterdir():
        if path.suffix in TYPES:
            add_file(path)

    @router.get("/page/setup")
    async def setup() -> dict[str, object]:
        return {
            "looks": looks,
            "options": {name: protector.options[name] for name in ("look", "look_strength", "strength", "effort")},
            "suffixes": sorted(SUFFIXES | VIDEO_SUFFIXES),
            "max_upload_mb": settings.max_upload_mb,
            "is_local": is_loopback(settings.host),
        }

    @router.post("/page/review")
    async def review_file(request: Request) -> Response:
        return _Review(protector, workers, await read_form(request, ProtectForm))

    @router.post("/page/looks")
    async def preview_looks(request: Request) -> Response:
        # Outside the workers' queue, so that a change of look shows at once during long work.
        content = await run_in_threadpool(_previewed, await read_form(request, LookForm), looks)
        return Response(content, media_type="image/jpeg")

    return router


def _previewed(form: LookForm, looks: list[str]) -> bytes:
    """Draw a small picture under the form's look, or with none named under every look."""
    with open_media(form.file.content, form.file.name) as media:
        if not isinstance(media, Still) or max(media.stored_size) > SCREEN_SIDE:
            raise RequestError("bad_request", f"a preview is a photo of at most {SCREEN_SIDE} px a side")
        if not form.look:
            return as_jpeg(under_looks(media.pixels, looks))
        return as_jpeg(load_look(form.look, 1 if form.look_strength is None else form.look_strength)(media.pixels))


class _Review(Response):
    """Streams a review's parts. Each is a line of JSON, and then as many bytes as its `size` says."""

    def __init__(self, protector: Protector, workers: Workers, form: ProtectForm) -> None:
        self._protector, self._workers, self._form, self.background = protector, workers, form, None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        loop, parts = asyncio.get_running_loop(), asyncio.Queue[Part]()

        def put(part: Part) -> None:
            report(Progress(SENDING, 0, None))  # stops here if the page has moved on
            loop.call_soon_threadsafe(parts.put_nowait, part)

        def on_progress(progress: Progress) -> None:
            if progress.task != SENDING and not progress.finished:
                task = "Protecting" if progress.task == self._form.file.name else progress.task
                put(Part("progress", {"task": task, "done": progress.done, "total": progress.total}))

        async def work() -> None:
            try:
                await self._workers.run(lambda: review(self._protector, self._form, put), receive, on_progress)
            except Exception as error:
                parts.put_nowait(Part("failure", Failure.of(error).model_dump()))
            parts.put_nowait(Part("end"))

        headers = [(b"content-type", b"application/octet-stream")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        working, is_open = asyncio.create_task(work()), True
        try:
            while is_open:
                part = await parts.get()
                line, is_open = (
                    to_json({"kind": part.kind, "size": len(part.content), **part.facts}),
                    part.kind != "end",
                )
                await send({"type": "http.response.body", "body": line + b"\n" + part.content, "more_body": is_open})
        finally:
            working.cancel()
