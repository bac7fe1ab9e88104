import functools
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace
from unittest.mock import MagicMock

import cv2
import numpy as np
import pytest
from PIL import ImageGrab

from tests.helpers import aurart, difference
from tests.videos import panning, read_clip, write_clip


@pytest.fixture
def clip(astronaut, tmp_path):
    return write_clip(tmp_path / "clip.mkv", panning(astronaut, 30, step=0))


@pytest.fixture
def long_clip(astronaut, tmp_path):
    return write_clip(
        tmp_path / "long.mkv", panning(astronaut, 600, step=0), times=list(range(0, 36_000, 60)), sound=None
    )


def test_a_file_is_played_in_real_time_and_recorded_at_its_true_rate(clip, protector, tmp_path):
    result = aurart("camera", clip, "--record", tmp_path / "out.mp4")
    assert "frames/s, latency" in result.stdout
    times, pictures = read_clip(tmp_path / "out.mp4")
    assert times[-1] > 0.6
    look = protector.look(read_clip(clip)[1][0])
    assert min(difference(picture, look)[85:150, 90:155].mean() for picture in pictures) > 4


def test_a_stream_is_read_and_its_password_is_never_shown(clip, tmp_path):
    with HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://me:secret@127.0.0.1:{server.server_port}"
        played = aurart("camera", f"{address}/clip.mkv", "--record", tmp_path / "out.webm", "--seconds", 0.3)
        missing = aurart("camera", f"{address}/none.mkv?token=secret")
        server.shutdown()
    assert played.exit_code == 0
    assert read_clip(tmp_path / "out.webm")[1]
    assert f"Error: http://127.0.0.1:{server.server_port}/none.mkv: can't be read" in missing.stderr


def test_an_unplugged_camera_keeps_the_recording_and_says_what_to_do(astronaut, tmp_path, monkeypatch):
    camera = MagicMock()
    camera.read.side_effect = [(True, astronaut[:200, 100:340, ::-1].copy())] * 3 + [(False, None)]
    monkeypatch.setattr("cv2.VideoCapture", lambda _: camera)
    result = aurart("camera", "--record", tmp_path / "out.mkv")
    assert (result.exit_code, "Plug it in again" in result.stderr) == (1, True)
    assert read_clip(tmp_path / "out.mkv")[1]
    camera.release.assert_called_once()


def test_a_missing_camera_says_what_to_do():
    assert "camera 99: can't be opened. Plug it in" in aurart("camera", 99).stderr


def test_a_missing_loopback_device_says_what_to_do(clip, tmp_path):
    assert "modprobe v4l2loopback" in aurart("camera", clip, "--virtual-device", tmp_path / "none").stderr


def test_a_virtual_camera_is_sent_protected_frames(clip, protector, monkeypatch):
    camera = MagicMock()
    monkeypatch.setitem(sys.modules, "pyvirtualcam", SimpleNamespace(Camera=lambda *_, **__: camera, __spec__=True))
    assert aurart("camera", clip, "--virtual-camera", "--seconds", 0.2).exit_code == 0
    look = protector.look(read_clip(clip)[1][0])
    assert min(difference(call.args[0], look)[85:150, 90:155].mean() for call in camera.send.call_args_list) > 2


def test_a_recording_replaces_nothing(clip):
    assert "exists already" in aurart("camera", clip, "--record", clip).stderr


@pytest.fixture
def display():
    pytest.importorskip("tkinter")
    if not shutil.which("Xvfb"):
        pytest.skip("Xvfb is not installed")
    with subprocess.Popen(["Xvfb", "-displayfd", "1", "-screen", "0", "640x480x24"], stdout=subprocess.PIPE) as server:
        yield f":{int(server.stdout.readline())}"
        server.terminate()


def test_the_window_shows_the_protected_picture_and_ctrl_c_leaves_a_whole_recording(long_clip, display, tmp_path):
    command = [sys.executable, "-m", "auramask_rt", "camera", long_clip, "--window", "--record", tmp_path / "out.mp4"]
    with subprocess.Popen(command, env=os.environ | {"DISPLAY": display}) as process:
        while process.poll() is None:
            if (screen := np.asarray(ImageGrab.grab((0, 0, 240, 200), xdisplay=display))).std() > 40:
                break
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    assert difference(screen, read_clip(tmp_path / "out.mp4")[1][0]).mean() < 4


def test_a_camera_is_opened_on_the_main_thread_and_ends_up_in_mjpg(astronaut, tmp_path, monkeypatch):
    camera, threads = MagicMock(), []
    camera.read.return_value = True, astronaut[:201, 100:341, ::-1].copy()
    monkeypatch.setattr("cv2.VideoCapture", lambda _: threads.append(threading.current_thread()) or camera)
    assert aurart("camera", "--record", tmp_path / "out.mp4", "--seconds", 0.1).exit_code == 0
    assert threads == [threading.main_thread()]
    camera.set.assert_called_with(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
    assert read_clip(tmp_path / "out.mp4")[1][0].shape == (200, 240, 3)
