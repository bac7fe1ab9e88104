"""Decides whether a request gets in, before any of its body is read."""

import asyncio
import re
import secrets
from contextlib import suppress

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from auramask_rt.server.failures import Failure, RequestError
from auramask_rt.server.settings import MEGABYTE, ServerSettings, is_loopback

RESPONSE_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; media-src blob:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# The page must load in order to ask for the token, and a health check has none.
OPEN_PATHS = re.compile(r"/(health|static/[\w.-]+)?")
HOST = re.compile(r"(?:\[([\da-fA-F:]+)\]|([\w.-]+))(?::\d+)?")


class Guard:
    """ASGI middleware that holds a server's rules on hosts, tokens, sizes and the queue, and answers every failure."""

    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self._app, self._settings, self._admitted = app, settings, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(RESPONSE_HEADERS)
            await send(message)

        headers, has_work = Headers(scope=scope), scope["method"] == "POST"
        try:
            self._check_origin(headers)
            if has_work or not OPEN_PATHS.fullmatch(scope["path"]):
                self._check_token(headers)
            with suppress(ValueError):
                self._check_size(int(headers.get("content-length", 0)))
            if has_work and self._admitted >= self._settings.max_queue:
                raise RequestError("busy", f"the queue of {self._settings.max_queue} requests is full; try again soon")
            self._admitted += has_work
            try:
                await self._app(scope, self._bounded(receive), send_with_headers)
            finally:
                self._admitted -= has_work
        except Exception as error:
            await Failure.of(error).response()(scope, receive, send_with_headers)
        return None

    def _check_origin(self, headers: Headers) -> None:
        """Any web site can make a browser call loopback, also under a name of its own that it points there."""
        if not is_loopback(self._settings.host):
            return
        host = HOST.fullmatch(headers.get("host", ""))
        if not host or not is_loopback(host[1] or host[2]):
            raise RequestError("forbidden", "this server answers only to localhost and loopback addresses")
        if headers.get("origin", f"http://{host[0]}") != f"http://{host[0]}":
            raise RequestError("forbidden", "this server answers only to its own page")

    def _check_token(self, headers: Headers) -> None:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        token = self._settings.token
        if token and not (scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), token.encode())):
            raise RequestError("unauthorised", "this server needs its token, as `Authorization: Bearer TOKEN`")

    def _check_size(self, size: int) -> None:
        if size > self._settings.max_upload_mb * MEGABYTE:
            raise RequestError("too_large", f"the upload is past the limit of {self._settings.max_upload_mb} MB")

    def _bounded(self, receive: Receive) -> Receive:
        """Count the body too, since a chunked one states no length."""
        size, is_uploading = 0, True

        async def bounded() -> Message:
            nonlocal size, is_uploading
            try:
                message = await asyncio.wait_for(receive(), self._settings.idle_seconds if is_uploading else None)
            except asyncio.TimeoutError:
                raise RequestError("stalled", "the upload stalled") from None
            size, is_uploading = size + len(message.get("body", b"")), message.get("more_body", False)
            self._check_size(size)
            return message

        return bounded
