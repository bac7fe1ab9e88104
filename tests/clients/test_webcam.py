"""The page with Chromium's fake camera, which plays a file."""

import base64

import cv2

from tests.clients.judging import assert_protected
from tests.clients.running import FRAME, opened_page
from tests.groups import decoded, pair

# Records each message with what is on show beside it. After two protected frames, the camera's picture goes black.
RECORD_FRAMES = """() => {
    const [status, result] = ["status", "result"].map((id) => document.getElementById(id));
    const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    navigator.mediaDevices.getUserMedia = async (wanted) => (window.stream = await open(wanted));
    window.shown = [];
    new MutationObserver(() => {
        shown.push([status.textContent, result.toDataURL().split(",")[1]]);
        if (shown.filter(([, picture]) => picture).length > 1) stream.getTracks()[0].enabled = false;
    }).observe(status, { childList: true });
}"""


def test_a_stream_has_one_key_and_shows_nothing_while_it_has_no_face(page_address, tmp_path):
    people = cv2.resize(pair()[:, 25:-25], FRAME, interpolation=cv2.INTER_CUBIC)
    header = b"YUV4MPEG2 W%d H%d F10:1 Ip A1:1 C420jpeg\nFRAME\n" % FRAME
    (clip := tmp_path / "camera.y4m").write_bytes(header + cv2.cvtColor(people, cv2.COLOR_RGB2YUV_I420).tobytes())
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    with opened_page(page_address, *flags, f"--use-file-for-fake-video-capture={clip}") as page:
        page.evaluate(RECORD_FRAMES)
        page.click("#camera")
        page.locator("#status", has_text="Camera: no face was found").wait_for()
        page.click("#camera")
        page.locator("#status", has_text="The camera is off.").wait_for()
        shown = page.evaluate("shown")
        assert not page.evaluate("stream.active")
    assert all(bool(picture) == ("faces found: 2" in message) for message, picture in shown)
    first, *later = (picture for _, picture in shown if picture)
    assert set(later) == {first}
    assert_protected(people, decoded(base64.b64decode(first)), faces=2)
