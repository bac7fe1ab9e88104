"""The page in Chromium, used as a person would use it."""

import base64
import threading
import zipfile

import numpy as np
import pytest
from playwright.sync_api import expect

from auramask_rt import Progress, Protector
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.verifier import Verifier
from auramask_rt.runtime.progress import report
from tests.groups import SIDE, decoded, encoded, is_covered, pair
from tests.helpers import difference
from tests.serving import CHROMIUM, chromium, serving, settled, upload
from tests.videos import read_clip, write_clip

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
expect.set_options(timeout=20_000)

GROUP, SEA = upload("two.png", encoded(pair())), upload("sea.png", encoded(np.full((90, 120, 3), 90, np.uint8)))
LEFT_FACE, RIGHT_FACE = np.s_[:, :SIDE], np.s_[:, SIDE:]
PIXELS_ON_SHOW = """async (image) => {
    await image.decode();
    const canvas = document.createElement("canvas");
    [canvas.width, canvas.height] = [image.naturalWidth, image.naturalHeight];
    canvas.getContext("2d").drawImage(image, 0, 0);
    return canvas.toDataURL().split(",")[1];
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def address(protector):
    with serving(protector) as address:
        yield address


@pytest.fixture
def page(browser, address):
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on(
            "request",
            lambda sent: sent.url.removeprefix("blob:").startswith("http://127.0.0.1:") or faults.append(sent),
        )
        page.goto(address)
        page.wait_for_selector("#max-upload:not(:empty)")
        yield page
    assert not faults


def add(page, *files):
    page.set_input_files("#files", list(files))
    return settled(page)


def download(page, button="#download"):
    with page.expect_download() as started:
        page.click(button)
    return started.value


def saved(page):
    settled(page)
    return decoded(download(page).path().read_bytes())


def on_show(page, layer="#after"):
    return decoded(base64.b64decode(page.locator(f"{layer} img").evaluate(PIXELS_ON_SHOW)))


def test_each_face_has_a_choice_and_the_download_is_what_is_shown(page):
    assert add(page, GROUP) == "Ready to share"
    expect(page.locator(".mark")).to_have_text(["1 · Protected", "2 · Protected"])
    first = saved(page)
    assert np.array_equal(first, on_show(page))
    page.click("#face-0-hide")
    hidden = saved(page)
    assert is_covered(hidden, (80, 80, 140, 150))
    assert np.array_equal(hidden[RIGHT_FACE], first[RIGHT_FACE])
    page.click("#face-1-redo")
    redone = saved(page)
    assert np.array_equal(redone[LEFT_FACE], hidden[LEFT_FACE])
    assert not np.array_equal(redone[RIGHT_FACE], hidden[RIGHT_FACE])
    page.get_by_label("kelvin").check()
    coloured = saved(page)
    assert np.ptp(coloured, axis=2).mean() > 20
    assert is_covered(coloured, (80, 80, 140, 150))
    assert np.array_equal(coloured, on_show(page))
    expect(page.locator(".look i").first).not_to_have_css("background-image", "none")


def test_the_original_is_labelled_and_never_downloaded(page):
    add(page, upload("two.heic", encoded(pair(), "HEIF", quality=95)))
    result = on_show(page)
    for view in ("Compare", "Original"):
        page.get_by_role("button", name=view, exact=True).click()
        expect(page.locator("#original-label")).to_be_visible()
    assert difference(on_show(page, "#before"), pair()).mean() < 3
    assert download(page).suggested_filename == "two-protected.heic"
    assert difference(saved(page), result).mean() < 1.5
    page.click("#full-size")
    assert page.locator("#frame").bounding_box()["width"] == 2 * SIDE
    for face in range(2):
        page.click(f"#face-{face}-leave")
    assert settled(page) == "Not protected"
    assert download(page).suggested_filename == "two-NOT-protected.heic"


def test_a_folders_photo_with_no_face_is_set_apart_until_it_is_let_through(page, tmp_path):
    name = "<img src=x onerror=alert(1)>é"
    for path, file in {f"a/{name}.png": GROUP, f"b/{name}.png": GROUP, "sea.png": SEA, "notes.txt": SEA}.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_bytes(file["buffer"])
    page.set_input_files("#folder", tmp_path)
    expect(page.locator("#album-status")).to_have_text("2 of 3 ready, 1 set apart")
    expect(page.locator("#name")).to_have_text(f"{name}.png")
    expect(page.locator("#notice")).to_contain_text("Passed over 1 file")
    assert len(zipfile.ZipFile(download(page, "#download-all").path()).namelist()) == 2
    page.click("#apart .tile")
    expect(page.locator("#download")).to_be_disabled()
    expect(page.locator("#original-label")).to_be_visible()
    page.click("#let-through")
    assert settled(page) == "Not protected"
    archive, safe = zipfile.ZipFile(download(page, "#download-all").path()), name.replace("<", "_").replace(">", "_")
    assert archive.namelist() == [f"{safe}-protected.png", f"2-{safe}-protected.png", "sea-NOT-protected.png"]
    page.click("#tile-1")
    assert np.array_equal(decoded(archive.read(archive.namelist()[0])), on_show(page))


def test_missed_faces_are_marked_by_dragging_and_by_keyboard_on_a_phone(page, monkeypatch):
    monkeypatch.setattr(Detector, "__call__", lambda *_: [])
    page.set_viewport_size({"width": 360, "height": 800})
    assert add(page, GROUP) == "No face found"
    page.click("#mark")
    page.locator("#pen").scroll_into_view_if_needed()
    frame = page.locator("#pen").bounding_box()
    for (x, y), press in (((55, 50), page.mouse.down), ((170, 185), page.mouse.up)):
        page.mouse.move(frame["x"] + x * frame["height"] / SIDE, frame["y"] + y * frame["height"] / SIDE)
        press()
    assert settled(page) == "Ready to share"
    for key in ("Enter", *["ArrowRight"] * 24, *["ArrowDown"] * 9, "Enter"):
        page.keyboard.press(key)
    assert is_covered(saved(page), (370, 150, 415, 200))
    expect(page.locator(".mark")).to_have_text(["1 · Protected", "2 · Hidden"])
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_withheld_photo_has_no_download_until_its_face_is_hidden(page, monkeypatch):
    monkeypatch.setattr(Verifier, "similarity", lambda _, __, face, ___: float(face.centre[0] > SIDE))
    assert add(page, GROUP) == "A face is still recognised"
    expect(page.locator("#download")).to_be_disabled()
    expect(page.locator("#download-all")).to_be_disabled()
    page.click("#face-1-hide")
    assert settled(page) == "Ready to share"


def test_a_dropped_clips_person_is_hidden_throughout(page, tmp_path):
    clip = write_clip(tmp_path / "in.mp4", [np.roll(pair(), at, axis=1) for at in range(4)])
    dropped = page.evaluate_handle(
        """(bytes) => {
            const data = new DataTransfer();
            data.items.add(new File([new Uint8Array(bytes)], "in.mp4"));
            return data;
        }""",
        list(clip.read_bytes()),
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
    page.click("#face-0-hide")
    settled(page)
    expect(page.locator("#after video")).to_have_js_property("videoWidth", 2 * SIDE)
    assert [is_covered(frame, (80, 80, 140, 150), 10) for frame in read_clip(download(page).path())[1]] == [True] * 4


def test_long_work_shows_progress_and_can_be_cancelled(page, monkeypatch):
    stopped = threading.Event()

    def long_work(_protector, media, *_, **__):
        try:
            for _ in range(400):
                report(Progress(media.name, 30, 120))
                stopped.wait(0.05)
        finally:
            stopped.set()

    with monkeypatch.context() as patch:
        patch.setattr(Protector, "write_media", long_work)
        page.set_input_files("#files", [GROUP])
        expect(page.locator("#busy-text")).to_have_text("Protecting: frame 30 of 120")
        page.click("#cancel")
        assert stopped.wait(10)
    assert settled(page) == "Cancelled"
    page.click("#retry")
    assert settled(page) == "Ready to share"


def test_the_token_is_asked_for_or_taken_from_the_address(page, protector):
    with serving(protector, token="a-token-of-the-test", max_upload_mb=1) as address:
        page.goto(address)
        page.fill("#token", "a-token-of-the-test")
        page.keyboard.press("Enter")
        page.wait_for_selector("#max-upload:not(:empty)")
        page.evaluate("sessionStorage.clear()")
        page.goto(f"{address}/?#token=a-token-of-the-test")
        page.wait_for_selector("#max-upload:not(:empty)")
        assert "token" not in page.url
        assert add(page, upload("large.jpg", bytes(10**6))) == "This file can\u2019t be used"
        expect(page.locator("#verdict")).to_contain_text("limit of 1 MB")
