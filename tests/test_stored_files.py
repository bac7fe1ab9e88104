"""What users stored with earlier releases."""

import json
import shutil
from zipfile import ZipFile

import numpy as np
import onnx

from auramask_rt import Protector
from auramask_rt.train.storage.keras_file import load_metadata
from tests.helpers import ROOT, aurart

VERSION_1 = ROOT / "train" / "face-base.keras"


def test_a_version_1_defense_is_exported_and_applied(astronaut, tmp_path):
    stored = json.loads(ZipFile(VERSION_1).read("aurart.json"))
    assert stored["format_version"] == 1
    assert aurart("export", VERSION_1, "--no-engine", "-o", tmp_path / "new.onnx").exit_code == 0
    graph = onnx.load(tmp_path / "new.onnx")
    (metadata,) = (each for each in graph.metadata_props if each.key == "aurart")
    metadata.value = json.dumps(stored | {"fingerprint": json.loads(metadata.value)["fingerprint"]})
    onnx.save(graph, tmp_path / "old.onnx")
    old, new = (Protector(tmp_path / name, backend="onnxruntime") for name in ("old.onnx", "new.onnx"))
    assert old.backend.metadata == new.backend.metadata
    assert np.array_equal(old.protect(astronaut).image, new.protect(astronaut).image)


def test_a_checkpoint_without_the_later_settings_resumes(tiny_recipe, trained, tmp_path):
    checkpoint = shutil.copytree(trained.with_suffix(".run"), tmp_path / "d.run") / "checkpoint.npz"
    stored = dict(np.load(checkpoint))
    header = json.loads(stored["header"].item())
    for key in ("margin", "start_from", "unlinking", "rough_share"):
        del header["recipe"][key]
    np.savez(checkpoint, **stored | {"header": json.dumps(header)})
    assert "6/7" in aurart("train", tiny_recipe, "--steps", 7, "-o", tmp_path / "d.keras").stderr
    assert load_metadata(tmp_path / "d.keras").steps == 7
