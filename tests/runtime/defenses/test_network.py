import json
import os
import subprocess
import sys

import onnx
import pytest

from auramask_rt import BACKENDS, AurartError
from auramask_rt.evaluate.quality.measures import output_psnr
from auramask_rt.runtime.backends import installed_backends
from auramask_rt.runtime.defenses.network import open_network
from auramask_rt.runtime.installation import examine_gpu
from auramask_rt.runtime.models import sessions
from auramask_rt.runtime.models.graphs import read_graph
from auramask_rt.runtime.models.locations import BUNDLED_DEFENSES
from tests.helpers import crops_for, write_recogniser

DEFENSE = BUNDLED_DEFENSES["face-et"]
ON_THE_CPU = [name for name in ("onnxruntime", "openvino") if name in installed_backends()]


def redescribed(path, **changes):
    model, metadata = read_graph(DEFENSE)
    onnx.helper.set_model_props(model, {"aurart": json.dumps(json.loads(metadata.to_json()) | changes)})
    onnx.save(model, path)
    return path


@pytest.mark.parametrize("name", ON_THE_CPU)
def test_each_backend_gives_the_same_outputs(protector, name):
    backend = open_network(DEFENSE, name)
    crops = crops_for(backend.metadata)
    assert (backend.name, backend.metadata) == (name, protector.backend.metadata)
    assert output_psnr(backend(crops[::-1])[::-1], protector.backend(crops)) > 70


@pytest.mark.skipif(examine_gpu().works, reason="needs a machine with no GPU")
@pytest.mark.parametrize("name", sorted(set(BACKENDS) - {"auto", "coreml", "directml", *ON_THE_CPU}))
def test_only_auto_falls_back(name):
    assert open_network(DEFENSE).name == "onnxruntime"
    with pytest.raises(AurartError, match=rf"can't run face-et\.onnx on {name}"):
        open_network(DEFENSE, name)


@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.skipif("cuda" in installed_backends(), reason="needs an ONNX Runtime without CUDA")
def test_a_large_model_takes_the_fastest_that_really_starts(monkeypatch):
    monkeypatch.setattr(sessions, "LARGE_MODEL_BYTES", 0)
    monkeypatch.setattr("auramask_rt.runtime.backends.installed_backends", lambda: ["cuda", *ON_THE_CPU[::-1]])
    backend = open_network(DEFENSE)
    assert backend.name == ON_THE_CPU[-1]
    assert [note.split(":")[0] for note in backend.notes] == ["cuda was passed over"]


@pytest.mark.parametrize("name", ON_THE_CPU)
def test_files_that_are_no_defense_are_refused_by_name(tmp_path, name):
    (tmp_path / "cut.onnx").write_bytes(DEFENSE.read_bytes()[:5000])
    with pytest.raises(AurartError, match=r"cut\.onnx: (not a usable ONNX|OpenVINO can't load)"):
        open_network(tmp_path / "cut.onnx", name)
    with pytest.raises(AurartError, match=r"other\.onnx: not an aurart defense"):
        open_network(write_recogniser(tmp_path / "other.onnx"), name)


@pytest.mark.parametrize("name", ON_THE_CPU)
@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"format_version": 99, "kind": "new"}, "format version 99.*Upgrade"),
        ({"kind": "frame"}, "not what it describes"),
        ({"crop": 128}, "damaged"),
        ({"bounds": {}}, "damaged"),
        ({"fingerprint": ""}, "damaged"),
        ({"fingerprint": "80" * 250}, "levels off"),
    ],
)
def test_a_defense_that_is_not_as_described_is_refused(tmp_path, name, changes, reason):
    with pytest.raises(AurartError, match=rf"d\.onnx: .*{reason}"):
        open_network(redescribed(tmp_path / "d.onnx", **changes), name)


@pytest.mark.parametrize("name", ON_THE_CPU)
def test_no_library_starts_its_telemetry(photos, tmp_path, name):
    """Both libraries keep an identifier in the home folder before they report anything."""
    home = tmp_path / "home"
    home.mkdir()
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "XDG_STATE_HOME": str(tmp_path / "state")}
    subprocess.run(
        [sys.executable, "-m", "auramask_rt", "apply", photos, "--backend", name], env=environment, check=True
    )
    assert list(home.rglob("*")) == []
