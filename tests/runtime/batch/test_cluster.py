"""On a cluster of this machine alone, on loopback."""

import json
import shutil
import threading
import time
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest
from PIL import Image

from auramask_rt import Protector
from auramask_rt.runtime.batch.cluster import RemoteWriter
from auramask_rt.runtime.faces.detector import BUNDLED_DETECTOR, proposal_path
from auramask_rt.train.storage.keras_file import load_metadata
from tests.helpers import aurart
from tests.videos import panning, write_clip


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        # The second keeps Ray from looking for an outside address.
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        from ray.cluster_utils import Cluster

        settings = {"num_cpus": 2, "num_gpus": 0, "include_dashboard": False, "node_ip_address": "127.0.0.1"}
        cluster = Cluster(initialize_head=True, head_node_args=settings | {"object_store_memory": 200 << 20})
        yield cluster.address
        cluster.shutdown()


class Killer(threading.Thread):
    """Kills one of this test's own workers while it is at `task`."""

    def __init__(self, task, ready):
        super().__init__(daemon=True)
        self.task, self.ready, self.killed, self.over = task, ready, False, False

    def run(self):
        while not (self.killed or self.over):
            time.sleep(0.01)
            for child in psutil.Process().children(recursive=True) if self.ready() else ():
                try:
                    if self.task in " ".join(child.cmdline()):
                        child.kill()
                        self.killed = True
                        break
                except psutil.Error:
                    continue

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.over = True


def test_a_run_with_a_killed_worker_gives_what_a_local_one_does(address, photos, astronaut, tmp_path):
    for index in range(24):
        shutil.copy(photos / "a.jpg", photos / f"{index}.jpg")
    (photos / "bad.jpg").write_text("no photo")
    Image.new("RGB", (80, 80), "teal").save(photos / "sea.png")
    write_clip(photos / "trip" / "clip.mp4", panning(astronaut, 3))

    def applied(name, *flags):
        command = ["apply", photos, "-o", tmp_path / name, "--seed", 1, "--backend", "onnxruntime", "--json", *flags]
        files = json.loads(aurart(*command).stdout)["files"]
        return [(each["source"], each["status"], each["faces"], each["error"], each["already_done"]) for each in files]

    with Killer("ray::_protect", (tmp_path / "remote").exists) as killer:
        assert applied("remote", "--ray", address) == applied("local")
    assert killer.killed
    for path in (tmp_path / "local").rglob("*.jpg"):
        assert path.read_bytes() == (tmp_path / "remote" / path.relative_to(tmp_path / "local")).read_bytes()
    again = applied("remote", "--ray", address)
    assert sum(each[-1] for each in again) == 27
    assert again == applied("local")


def test_the_choices_travel_to_the_workers(address, photos, tmp_path):
    for name, flags in {"local": [], "remote": ["--ray", address]}.items():
        command = ["apply", photos / "a.jpg", "-o", tmp_path / name, "--seed", 1, "--hide", photos / "a.jpg", *flags]
        assert "a.jpg: hidden" in aurart(*command).stdout
    assert (tmp_path / "local" / "a.jpg").read_bytes() == (tmp_path / "remote" / "a.jpg").read_bytes()


def test_a_detector_travels_with_its_proposal_detector_which_counts_as_a_setting(address, photos, tmp_path):
    detector = Path(shutil.copy(BUNDLED_DETECTOR, tmp_path / "mine.onnx"))
    shutil.copy(BUNDLED_DETECTOR, proposal_path(detector))
    other = Protector(detector=detector).settings
    shutil.copy(proposal_path(BUNDLED_DETECTOR), proposal_path(detector))
    assert Protector(detector=detector).settings != other
    for name, flags in {"local": [], "remote": ["--ray", address]}.items():
        aurart("apply", photos, "-o", tmp_path / name, "--seed", 1, "--detector", detector, *flags)
    assert (tmp_path / "local" / "a.jpg").read_bytes() == (tmp_path / "remote" / "a.jpg").read_bytes()


@pytest.mark.parametrize(
    ("gpus", "backend", "share", "workers"),
    [(2, "auto", 1 / 8, 16), (2, "cuda", 1 / 8, 16), (2, "onnxruntime", 0, 64), (0, "auto", 0, 64)],
)
def test_workers_ask_for_a_gpu_where_their_backend_can_use_one(protector, gpus, backend, share, workers):
    ray = Mock(cluster_resources=lambda: {"CPU": 64.0, "GPU": float(gpus)})
    assert RemoteWriter(ray, protector, backend).workers == workers
    assert ray.remote.call_args.kwargs.items() >= {"num_gpus": share, "max_calls": 0}.items()


def test_the_backend_is_the_workers_own(address, photos):
    assert "the Ray cluster has none" in aurart("apply", photos, "--ray", address, "--backend", "cuda").stderr
    # The workers, and not the machine that gives the command, find that they lack it.
    report = json.loads(aurart("apply", photos, "--ray", address, "--backend", "directml", "--json").stdout)
    assert all("directml" in each["error"] for each in report["files"])


def test_a_sweep_trains_each_defense_though_a_worker_is_killed(address, tiny_recipe, tmp_path):
    sets = [each for number in (0, 1) for each in ("--sweep-targets", tiny_recipe.with_name(f"target{number}.onnx"))]
    with Killer("ray::_train_in", lambda: True) as killer:
        result = aurart(
            "train", tiny_recipe, "--steps", 1, "--sweep-look", "lark", *sets, "--ray", address, "-o", tmp_path
        )
    assert (result.exit_code, killer.killed) == (0, True), result.output
    for number in (0, 1):
        metadata = load_metadata(tmp_path / f"lark-target{number}.keras")
        assert (metadata.look, list(metadata.targets.values())) == ("lark", [f"target{number}"])
