"""Opens a server's socket, and answers on it with uvicorn."""

import logging
import socket

import uvicorn
from starlette.types import ASGIApp

from auramask_rt.runtime.errors import AurartError
from auramask_rt.server.settings import ServerSettings

SHUTDOWN_SECONDS = 2
"""How long requests get to finish after Ctrl-C."""


def listen(settings: ServerSettings) -> socket.socket:
    """Open the socket, so that a taken port is reported before anything says that the server is up."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise AurartError(
            f"can't listen on {settings.host} port {settings.port}: {error.strerror}. Choose another --host or --port."
        ) from error
    # asyncio leaves this off for a socket that it is given, and small responses would then wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def server_for(app: ASGIApp) -> uvicorn.Server:
    """Make a server that logs no requests. Start it with `run([listener])`."""
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes bytes of a malformed upload
    return uvicorn.Server(
        uvicorn.Config(
            app,
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
    )
