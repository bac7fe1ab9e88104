"""Measures `aurart serve` on loopback: python bench/serve.py

It needs the extra `dev`, and Chromium on the PATH. The clients run on the same cores as the server.
"""

import io
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import click
import cv2
import psutil
from inputs import SAMPLE, resized
from PIL import Image
from playwright.sync_api import sync_playwright

from auramask_rt import Protector
from auramask_rt.runtime.parallel import parallel_map

CLIENTS = 16
LOOKS = ("lark", "nashville", "kelvin", "hudson")
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# Timed in the page: from the choice of a file or a look until a new picture is painted, and until it can be saved.
STOPWATCH = """() => {
    window.times = new Promise((resolve) => document.addEventListener("change", () => {
        const [start, times] = [performance.now(), {}];
        const note = (name) => {
            times[name] ??= performance.now() - start;
            if (times.shown && times.ready) resolve(times);
        };
        const painted = () => requestAnimationFrame(() => setTimeout(() => note("shown")));
        document.getElementById("after").addEventListener("load", painted, { capture: true, once: true });
        const button = document.getElementById("download");
        new MutationObserver(() => button.disabled || note("ready")).observe(button, { attributes: true });
    }, { capture: true, once: true }));
}"""


def jpeg(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=92)
    return file.getvalue()


@contextmanager
def server():
    """Start the command as a user does, and give its address and its process."""
    command = [sys.executable, "-m", "auramask_rt", "serve", "--port", "0", "--no-open"]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1], process
        finally:
            process.terminate()


def requests_a_second(address, photo, count, effort="normal"):
    """Send `count` requests from `CLIENTS` connections at once."""
    part = '--bench\r\nContent-Disposition: form-data; name="{}"{}\r\n\r\n'
    fields = part.format("effort", "") + f"{effort}\r\n" + part.format("file", '; filename="a.jpg"')
    body, tickets = fields.encode() + photo + b"\r\n--bench--\r\n", iter(range(count))

    def client(_):
        with closing(HTTPConnection(urlsplit(address).netloc)) as connection:
            for _ in tickets:
                connection.request("POST", "/protect", body, {"Content-Type": "multipart/form-data; boundary=bench"})
                response = connection.getresponse()
                content = response.read()
                # A photo that is withheld took its work too.
                assert response.status == 200 or b'"still_matches"' in content, content

    started = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(client, range(CLIENTS)))
    return count / (time.perf_counter() - started)


def calls_a_second(protector, photo, count):
    started = time.perf_counter()
    for _ in parallel_map(protector.protect_bytes, [photo] * count):
        pass
    return count / (time.perf_counter() - started)


def throughput(address, count):
    cv2.setNumThreads(1)  # as the command does
    with Protector() as protector:
        for name, photo in {"2 MP": jpeg(resized(1632, 1224)), "12 MP": jpeg(resized(4032, 3024))}.items():
            calls_a_second(protector, photo, 2), requests_a_second(address, photo, 2)
            rounds = [(calls_a_second(protector, photo, count), requests_a_second(address, photo, count)) for _ in "ab"]
            library, served = map(statistics.mean, zip(*rounds, strict=True))
            print(f"{name}: {served:.1f} photos a second, {served / library:.0%} of the library's {library:.1f}")


def memory(address, process, count):
    photo, sizes = jpeg(cv2.resize(SAMPLE[:256, 96:352], (160, 160), interpolation=cv2.INTER_AREA)), []
    for _ in range(10):
        requests_a_second(address, photo, count // 10, effort="fast")
        sizes.append(f"{process.memory_info().rss / 1e6:.0f}")
    print(f"Memory after each tenth of {count} small requests from {CLIENTS} clients: {', '.join(sizes)} MB")


def page_times(address, repeats):
    file = {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": jpeg(resized(4032, 3024))}
    times = {"The first result for a 12 MP photo": [], "A change of look": []}
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE).new_page()
        for look in LOOKS[:repeats]:
            page.goto(address)
            page.wait_for_selector("#max-upload:not(:empty)")
            steps = lambda: page.set_input_files("#files", file), page.get_by_label(look).check
            for measured, step in zip(times.values(), steps, strict=True):
                page.evaluate(STOPWATCH)
                step()
                measured.append(page.evaluate("window.times"))
                page.wait_for_timeout(500)
    for name, measured in times.items():
        shown, ready = ([each[key] for each in measured] for key in ("shown", "ready"))
        print(
            f"{name}: shown after {statistics.median(shown):.0f} ms (at most {max(shown):.0f}),",
            f"and ready to download after {statistics.median(ready):.0f} ms",
        )


@click.command(help=__doc__)
@click.option("--quick", is_flag=True, help="Only try that it runs.")
def main(quick):
    with server() as (address, process):
        memory(address, process, 20 if quick else 2000)
    with server() as (address, _):
        page_times(address, 1 if quick else 4)
        throughput(address, 2 if quick else 32)


if __name__ == "__main__":
    main()
