"""Builds and runs the example clients."""

import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.helpers import ROOT
from tests.serving import CHROMIUM, chromium

CLIENTS = ROOT / "runtime" / "clients"
FRAME = (640, 360)
# With this package unimportable, a client that needed it would fail.
WITHOUT_PACKAGE = (
    "import runpy, sys; sys.modules['auramask_rt'] = None; sys.argv.pop(0); runpy.run_path(sys.argv[0], {}, '__main__')"
)
PYTHON_CLIENT = [sys.executable, "-c", WITHOUT_PACKAGE, CLIENTS / "python" / "protect.py"]


def require(found, what):
    """Skip a test for lack of a tool, except in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing; see runtime/clients/README.md")


def build_cpp(folder):
    libraries = CLIENTS / "cpp" / "env"
    require(shutil.which("cmake"), "CMake")
    require(libraries.is_dir(), libraries.relative_to(ROOT))
    options = [f"-DCMAKE_PREFIX_PATH={libraries}", "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror"]
    subprocess.run(["cmake", "-S", CLIENTS / "cpp", "-B", folder, *options], check=True)
    subprocess.run(["cmake", "--build", folder], check=True)
    return folder / "protect"


@contextmanager
def serving_page(model):
    """Give the address of the page, with `model` beside it."""
    require(CHROMIUM, "Chromium")
    require((CLIENTS / "web" / "node_modules").is_dir(), "runtime/clients/web/node_modules")

    class Handler(SimpleHTTPRequestHandler):
        def translate_path(self, path):
            return str(model) if path == "/frame.onnx" else super().translate_path(path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=CLIENTS / "web")) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


@contextmanager
def opened_page(address, *flags):
    """Give the page once its model is loaded, and check that it raised no error and sent nothing anywhere."""
    with chromium(*flags) as browser:
        page, faults, requests = browser.new_page(), [], []
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.context.on("request", lambda sent: requests.append((sent.method, sent.url.removeprefix("blob:"))))
        page.goto(address)
        page.locator("#status", has_not_text="Loading").wait_for()
        assert page.inner_text("#status") == "Choose a photo, or start the camera."
        yield page
    assert not faults
    assert all(method == "GET" and url.startswith(address) for method, url in requests)


def run_command(command, model, photo, output):
    """Return what the command said. It must write `output` if, and only if, it succeeds."""
    existed = output.exists()
    result = subprocess.run([*command, model, photo, output], capture_output=True, text=True)
    assert result.returncode == (0 if output.exists() and not existed else 1), result.stderr
    assert "Traceback" not in result.stderr
    return result.stdout + result.stderr


def run_page(page, photo, output):
    """Return what the page said, and save what it offers. It must show a picture only if it offers one."""
    page.set_input_files("#photo", photo)
    page.locator("#status", has_text=photo.name).wait_for()
    page.locator("#photo:enabled").wait_for()
    if page.is_visible("#save"):
        with page.expect_download() as started:
            page.click("#save")
        started.value.save_as(output)
    assert page.is_visible("#result") == output.exists()
    return page.inner_text("#status")
