"""`aurart serve`."""

import os
import sys
import threading
import webbrowser
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import click

from auramask_rt.cli import options
from auramask_rt.cli.terminal import echo
from auramask_rt.runtime.protector import Protector
from auramask_rt.server.settings import ServerSettings, is_loopback, new_token

EVERY_ADDRESS = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


@click.command()
@click.option("--host", default=ServerSettings.host, help="The address to listen on. Any but loopback needs a token.")
@click.option("--port", default=ServerSettings.port, type=click.IntRange(0, 65535), help="0 takes a free one.")
@click.option(
    "--token",
    envvar="AURART_TOKEN",
    show_envvar=True,
    help="The secret that clients must send.  [default: none on loopback; elsewhere a new one, which is printed]",
)
@click.option("--open/--no-open", "opens", default=True, help="Open the page in the browser, on loopback.")
@click.option(
    "--max-upload",
    default=ServerSettings.max_upload_mb,
    type=click.IntRange(1),
    metavar="MB",
    help="Refuse a larger request.",
)
@click.option(
    "--max-queue",
    default=ServerSettings.max_queue,
    type=click.IntRange(1),
    metavar="N",
    help="Refuse a request while so many are in hand.",
)
@options.look
@options.strength
@options.protector_options
def serve(
    host: str, port: int, token: str | None, opens: bool, max_upload: int, max_queue: int, **defaults: Any
) -> None:
    """Open a page for protecting photos, and serve the HTTP API.

    The look and the other options of apply are the defaults for each request. Nothing that is sent is kept.
    """
    from auramask_rt.server.app import create_app
    from auramask_rt.server.listening import listen, server_for

    drawn = new_token() if token is None and not is_loopback(host) else None
    settings = ServerSettings(host=host, port=port, token=drawn or token, max_upload_mb=max_upload, max_queue=max_queue)
    with Protector(**defaults) as protector, listen(settings) as listener:
        server, name = server_for(create_app(protector, settings)), EVERY_ADDRESS.get(host, host)
        address = f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}/"
        # A browser sends nothing after the "#". A token that the user chose is not written to any log.
        echo(f"Serving at {address}{f'#token={quote(drawn)}' if drawn else ''}")
        for note in [f"Using backend {protector.backend.name}. Press Ctrl-C to stop.", *protector.backend_notes]:
            echo(note, err=True)
        if opens and is_loopback(host) and _has_screen():
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.run([listener])


def _has_screen() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    return sys.platform in ("win32", "darwin") or any(map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
