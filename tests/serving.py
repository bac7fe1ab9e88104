"""A server on loopback, and Chromium to use its page."""

import shutil
import threading
from contextlib import contextmanager

from auramask_rt.server.app import create_app
from auramask_rt.server.listening import listen, server_for
from auramask_rt.server.settings import ServerSettings

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def serving(protector, **settings):
    """Give the address of a server that runs in a thread."""
    settings = ServerSettings(port=0, **settings)
    with listen(settings) as listener:
        server = server_for(create_app(protector, settings))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def chromium(*flags):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[*OFFLINE, *flags])


def upload(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def settled(page):
    """Wait until the selected file's work has ended, and give what the page says of it."""
    page.locator("#workspace:not([hidden]) #busy[hidden]").wait_for(state="attached")
    return page.inner_text("#verdict-title")
