"""The application in this process, with no socket."""

import base64
import gc
import json
import logging
import subprocess
import sys
import tempfile

import numpy as np
import pytest
from starlette.testclient import TestClient

from auramask_rt import LOOKS, Protector
from auramask_rt.runtime.faces.verifier import Verifier
from auramask_rt.server.app import create_app
from auramask_rt.server.settings import ServerSettings
from auramask_rt.server.uploads import Upload
from tests.groups import COLLINS, HOPPER, decoded, encoded, is_covered, pair
from tests.videos import read_clip, write_clip

GROUP, BLANK = encoded(pair()), encoded(np.full((64, 64, 3), 90, np.uint8))


@pytest.fixture(scope="module")
def client(protector):
    with TestClient(create_app(protector, ServerSettings()), "http://127.0.0.1:8000") as client:
        yield client


def protect(client, content=GROUP, name="two.png", files=(), **fields):
    return client.post("/protect", files=[("file", (name, content)), *files], data=fields)


def test_the_copy_is_the_librarys_own(client, protector):
    options = {"look": "lark", "look_strength": 0.5, "strength": 1.2, "effort": "fast", "seed": 2**70, "verify": False}
    response = protect(client, name='up/../Ünï"\r\n.png', **options)
    assert response.content == protector.with_options(**options).protect_bytes(GROUP)[0]
    assert response.headers["content-type"] == "image/png"
    assert response.headers["content-disposition"].startswith("attachment; filename*=UTF-8''%C3%9Cn%C3%AF%")
    assert (response.headers["aurart-status"], response.headers["aurart-protected"]) == ("protected", "2")
    assert response.headers["cache-control"] == "no-store"


def test_a_box_from_faces_picks_that_face_and_a_reference_picks_a_person(client):
    found = client.post("/faces", files={"file": GROUP}).json()
    assert (found["height"], found["width"]) == pair().shape[:2]
    left, _ = sorted(face["box"] for face in found["faces"] if face["confident"])
    faces, friend = json.dumps([{"box": left, "action": "hide"}]), ("leave", HOPPER.read_bytes())
    report = protect(client, files=[friend], faces=faces, response="json").json()
    assert [each["action"] for each in sorted(report["face_results"], key=lambda each: each["box"])] == [
        "hide",
        "leave",
    ]
    assert is_covered(decoded(base64.b64decode(report["file"])), left)


def test_a_clip_is_protected_and_its_faces_are_listed(client, tmp_path):
    clip = write_clip(tmp_path / "in.mov", [pair()] * 3).read_bytes()
    face = min(client.post("/faces", files={"file": clip}).json()["faces"], key=lambda face: face["box"])
    faces = json.dumps([{"box": face["box"], "frame": face["frame"], "action": "hide"}])
    response = protect(client, clip, "in.mov", faces=faces, effort="fast")
    assert [response.headers[each] for each in ("content-type", "aurart-frames")] == ["video/quicktime", "3"]
    (tmp_path / "out.mov").write_bytes(response.content)
    assert [is_covered(frame, face["box"], 10) for frame in read_clip(tmp_path / "out.mov")[1]] == [True] * 3


def test_a_file_with_no_protected_face_is_named_so(client):
    allowed = protect(client, BLANK, "sea-protected.png", allow_no_face=True)
    left = protect(client, COLLINS.read_bytes(), "a.jpg", [("leave", COLLINS.read_bytes())], look="none")
    assert [each.headers["aurart-status"] for each in (allowed, left)] == ["look_only", "left"]
    assert allowed.headers["content-disposition"].endswith("''sea-NOT-protected.png")
    assert left.headers["content-disposition"].endswith("''a-NOT-protected.jpg")


@pytest.mark.parametrize(
    ("arguments", "status", "error", "message"),
    [
        ({"content": BLANK}, 422, "no_face", "two.png: no face found"),
        ({"content": b"text"}, 422, "bad_file", "two.png: not a photo"),
        ({"content": GROUP[:2000]}, 422, "bad_file", "two.png: can't be read"),
        ({"content": b"", "name": "a.mp4"}, 422, "bad_file", "a.mp4: can't be read as a video"),
        ({"files": [("hide", ("kid.png", BLANK))]}, 422, "bad_file", "kid.png: a reference photo"),
        ({"faces": '[{"box": [900, 0, 990, 90]}]'}, 422, "bad_file", "outside the picture"),
        ({"hide": "child.jpg"}, 400, "bad_request", "hide.0: must be a file"),
        ({"files": [("hid", BLANK)]}, 400, "bad_request", "hid: Extra inputs"),
        ({"faces": ["[]", "[]"]}, 400, "bad_request", "more than once"),
        ({"faces": "[{"}, 400, "bad_request", "faces: Invalid JSON"),
        ({"faces": '[{"box": [0, 0, 9, 9], "acton": "hide"}]'}, 400, "bad_request", "acton"),
        ({"faces": '[{"box": [9, 9, 0, 0]}]'}, 400, "bad_request", "under 4 px"),
        ({"look": "sepia"}, 400, "bad_request", "no look is called"),
        ({"effort": "most"}, 400, "bad_request", "no effort is called"),
        ({"strength": "nan"}, 400, "bad_request", "strength"),
        ({"defense": "mine.onnx"}, 400, "bad_request", "defense"),
    ],
)
def test_a_refusal_gives_its_cause(client, arguments, status, error, message):
    response = protect(client, **arguments)
    assert (response.status_code, response.json()["error"]) == (status, error)
    assert message in response.json()["message"]


def test_a_form_that_is_cut_short_or_is_none_is_refused(client):
    whole = client.build_request("POST", "/protect", files=[("file", GROUP), ("hide", COLLINS.read_bytes())])
    body, headers = whole.read(), {"content-type": whole.headers["content-type"]}
    for content in (body[: body.index(b'name="hide"') - 40], b"\0" * 99):
        assert client.post("/protect", content=content, headers=headers).status_code == 400
    assert client.post("/protect", content=GROUP).status_code == 400
    assert client.get("/protect").json()["message"] == "Method Not Allowed"


def test_a_withheld_photo_is_not_returned(client, monkeypatch):
    monkeypatch.setattr(Verifier, "similarity", lambda *_: 1.0)
    response = protect(client, COLLINS.read_bytes())
    assert (response.status_code, response.json()["error"]) == (422, "still_matches")
    assert response.json()["face_results"][0]["still_matches"]


def test_nothing_of_a_large_upload_is_kept_on_disk_in_a_log_or_in_memory(client, monkeypatch, caplog, tmp_path):
    def fail(_protector, media, *_, **__):
        raise RuntimeError(media.name)

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))  # so that any temporary file would fail
    caplog.set_level(logging.DEBUG)
    name, large = "SECRET.png", GROUP + bytes(3 << 20)
    assert protect(client, large, name).status_code == 200
    assert protect(client, large[20:], name).status_code == 422
    monkeypatch.setattr(Protector, "write_media", fail)
    assert protect(client, large, name).json()["error"] == "server_error"
    assert "RuntimeError" in caplog.text
    assert "SECRET" not in caplog.text
    gc.collect()
    assert not [each for each in gc.get_objects() if type(each) is Upload]


def test_the_api_describes_itself(client):
    assert client.get("/health").json() == {"status": "ok"}
    assert client.get("/looks").json() == {"looks": ["none", *LOOKS], "default": "moon"}
    described = client.get("/openapi.json")
    assert set(described.json()["paths"]) == {"/protect", "/faces", "/looks", "/health"}
    form = described.json()["paths"]["/protect"]["post"]["requestBody"]["content"]["multipart/form-data"]["schema"]
    assert form["required"] == ["file"]
    assert form["properties"]["file"]["format"] == form["properties"]["hide"]["items"]["format"] == "binary"
    assert "$defs" not in described.text


def test_other_commands_do_not_load_the_server():
    script = "import sys, auramask_rt.cli; print({'fastapi', 'starlette', 'uvicorn'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
