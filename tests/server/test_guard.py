"""The rules for other addresses are tested in this process. Only loopback is ever bound or called."""

import socket
import threading
import time
from contextlib import closing
from http.client import HTTPConnection
from unittest.mock import MagicMock

import httpx2
import pytest
from starlette.testclient import TestClient

from auramask_rt import AurartError, Progress, Protector
from auramask_rt.runtime.progress import report
from auramask_rt.server.app import create_app
from auramask_rt.server.settings import ServerSettings
from tests.groups import COLLINS
from tests.helpers import aurart
from tests.serving import serving

TOKEN = "a-token-of-the-test"


@pytest.fixture(scope="module")
def local(protector):
    return TestClient(create_app(protector, ServerSettings()), "http://localhost:8000")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "http://localhost:8000"}, 200),
        ({"host": "[::1]:9000", "origin": "http://[::1]:9000"}, 200),
        ({"host": "127.0.0.1"}, 200),
        ({"host": "other.example:8000"}, 403),
        ({"host": "localhost.other.example"}, 403),
        ({"host": "127.0.0.1.other.example"}, 403),
        ({"host": ""}, 403),
        ({"origin": "http://other.example"}, 403),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_loopback_refuses_a_foreign_host_or_origin(local, headers, status):
    assert local.get("/looks", headers=headers).status_code == status
    assert local.post("/faces", headers=headers).status_code == (400 if status == 200 else status)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "photos.example"])
def test_any_other_address_needs_a_token(host):
    with pytest.raises(AurartError, match="needs a token"):
        ServerSettings(host=host)
    with pytest.raises(AurartError, match="at least 16"):
        ServerSettings(host=host, token="")


def test_only_the_page_and_the_health_check_are_open_without_the_token(protector):
    client = TestClient(create_app(protector, ServerSettings(host="0.0.0.0", token=TOKEN)))
    assert {client.get(path).status_code for path in ("/", "/static/main.js", "/health")} == {200}
    for headers in ({}, {"authorization": "Bearer"}, {"authorization": f"Bearer {TOKEN}x"}, {"authorization": b"\xff"}):
        gets = [client.get(path, headers=headers) for path in ("/looks", "/openapi.json", "/page/setup")]
        posts = [client.post(path, headers=headers) for path in ("/protect", "/faces", "/page/review", "/page/looks")]
        assert {each.status_code for each in gets + posts} == {401}
    assert client.get("/looks", headers={"authorization": f"Bearer {TOKEN}"}).status_code == 200


def test_the_command_draws_a_token_for_another_address_and_never_prints_a_given_one(monkeypatch):
    listen = MagicMock()
    listen.return_value.__enter__.return_value.getsockname.return_value = ("0.0.0.0", 8000)
    monkeypatch.setattr("auramask_rt.server.listening.listen", listen)
    monkeypatch.setattr("auramask_rt.server.listening.server_for", MagicMock())
    command = "serve", "--host", "0.0.0.0", "--backend", "onnxruntime"
    printed = aurart(*command).stdout
    assert printed == f"Serving at http://127.0.0.1:8000/#token={listen.call_args.args[0].token}\n"
    monkeypatch.setenv("AURART_TOKEN", TOKEN)
    assert TOKEN not in aurart(*command).output
    assert listen.call_args.args[0].token == TOKEN


def test_a_taken_port_is_a_clear_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = aurart("serve", "--port", taken.getsockname()[1], "--no-open", "--backend", "onnxruntime")
    assert result.exit_code == 1
    assert "Choose another --host or --port" in result.stderr


def begun(address, length):
    """A request whose body has yet to be sent."""
    connection = HTTPConnection(address.removeprefix("http://"), timeout=20)
    headers = {"Content-Length": length, "Content-Type": "multipart/form-data; boundary=b"}
    connection.request("POST", "/protect", headers=headers)
    return closing(connection)


def test_a_large_upload_is_refused_before_it_is_sent_or_as_it_comes(protector):
    with serving(protector, max_upload_mb=1) as address, begun(address, 10**6 + 1) as connection:
        assert connection.getresponse().status == 413
        chunks = [b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n', *[bytes(10**5)] * 11]
        headers = {"content-type": "multipart/form-data; boundary=b"}
        response = httpx2.post(f"{address}/protect", content=iter(chunks), headers=headers, trust_env=False)
        assert response.json()["error"] == "too_large"


def test_a_full_queue_refuses_at_once_and_a_stalled_upload_loses_its_place(protector):
    with (
        serving(protector, max_queue=1, idle_seconds=1.5) as address,
        httpx2.Client(base_url=address, trust_env=False) as client,
        begun(address, 99) as stalled,
    ):
        assert client.get("/health").status_code == 200
        refused = client.post("/faces")
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert stalled.getresponse().status == 408
        assert client.post("/faces").status_code == 400


@pytest.mark.parametrize("path", ["/protect", "/page/review"])
def test_work_stops_when_its_client_leaves(protector, monkeypatch, path):
    started, stopped = threading.Event(), threading.Event()

    def long_work(*_, **__):
        started.set()
        try:
            for done in range(2000):
                report(Progress("work", done, None))
                time.sleep(0.01)
        except Exception:
            stopped.set()
            raise

    monkeypatch.setattr(Protector, "write_media", long_work)
    request = httpx2.Request("POST", "http://localhost", files={"file": COLLINS.read_bytes()})
    with serving(protector) as address:
        with closing(HTTPConnection(address.removeprefix("http://"))) as connection:
            connection.request("POST", path, request.read(), dict(request.headers))
            assert started.wait(10)
        assert stopped.wait(10)
