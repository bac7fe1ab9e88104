import json
import shutil
from collections import Counter
from zipfile import ZipFile

import cv2
import keras
import numpy as np
import pytest
from keras import layers
from PIL import Image

from auramask_rt import AurartError, Protector
from auramask_rt.evaluate.quality.measures import output_psnr
from auramask_rt.runtime.faces.alignment import FACE_TEMPLATE, crop_face
from auramask_rt.runtime.models.graphs import read_graph
from auramask_rt.train.storage.keras_file import load_network
from tests.export.foreign import authors_model, sequential
from tests.helpers import aurart, crops_for, difference


def test_the_authors_file_is_exported_in_fp32_and_its_look_is_found(frame_defense):
    backend = Protector(frame_defense, backend="onnxruntime").backend
    crops = crops_for(backend.metadata)
    expected = np.round(np.asarray(authors_model("float32")(crops / np.float32(255))[0]) * 255).astype(np.uint8)
    assert (backend.metadata.kind, backend.metadata.look) == ("frame", "inkwell")
    assert output_psnr(backend(crops), expected) > 70


def test_the_layout_changes_only_on_the_way_in_and_out(frame_defense):
    assert Counter(node.op_type for node in read_graph(frame_defense)[0].graph.node)["Transpose"] == 2


def test_a_face_gets_the_same_change_at_any_size(frame_defense, astronaut):
    protector, changes = Protector(frame_defense, look="aden"), []
    for scale in (1.5, 5):
        image = cv2.resize(astronaut[:260], None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        face = protector.detect(image)[0]
        change = protector.render(image, [face]) - protector.look(image).astype(np.float32)
        changes.append(crop_face(change, face.landmarks, FACE_TEMPLATE / 2, (56, 56)).pixels)
        assert not change[:, int(340 * scale) :].any()
        assert np.abs(changes[-1]).mean() > 1
    assert np.corrcoef(changes[0].ravel(), changes[1].ravel())[0, 1] > 0.7


def test_a_frame_defense_keeps_a_grey_look_grey(frame_defense, astronaut):
    assert not np.ptp(Protector(frame_defense, verify=False).protect(astronaut).image, axis=2).any()


def test_a_whole_frame_is_exactly_the_networks_output(frame_defense, astronaut, tmp_path):
    Image.fromarray(frame := astronaut[:224, 110:334]).save(tmp_path / "a.png")
    aurart(
        "apply",
        tmp_path / "a.png",
        "--defense",
        frame_defense,
        "--whole-frame",
        "--no-verify",
        "--backend",
        "onnxruntime",
    )
    protector = Protector(frame_defense, whole_frame=True, verify=False, backend="onnxruntime")
    assert difference(Image.open(tmp_path / "a-protected" / "a.png"), protector.backend(frame[None])[0]).max() == 0
    assert protector.protect(astronaut[:400]).image.shape == (224, 224, 3)
    with pytest.raises(AurartError, match="no look and no strength"):
        Protector(frame_defense, whole_frame=True, strength=2)


@pytest.mark.parametrize("name", ["hf://them/unzipped", "hf://them/zipped", "hf://them/zipped/theirs.keras"])
def test_a_hub_name_is_downloaded(authors_file, tmp_path, monkeypatch, name):
    ZipFile(authors_file).extractall(tmp_path / "unzipped")
    repos = {"them/unzipped": tmp_path / "unzipped", "them/zipped": authors_file.parent}
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda repo, allow_patterns: repos[repo])
    monkeypatch.chdir(tmp_path)
    assert "imitates inkwell" in aurart("export", name, "--precision", "fp32", "--no-engine").stdout
    assert (tmp_path / name.split("/")[-1]).with_suffix(".onnx").exists()


@pytest.mark.parametrize(("pixel_range", "scale"), [("unit", 1), ("signed", 2), ("byte", 255)])
def test_any_image_to_image_model_is_taken_in_its_own_range(tmp_path, pixel_range, scale):
    sequential(layers.Rescaling(1, scale / 255), shape=(96, 128, 3)).save(tmp_path / "m.keras")
    result = aurart("export", tmp_path / "m.keras", "--pixel-range", pixel_range, "--no-engine")
    backend = Protector(tmp_path / "m.onnx", backend="onnxruntime").backend
    assert "imitates no look" in result.stdout
    assert "protection was not measured" in result.stdout
    assert (backend(np.full((1, 96, 128, 3), 40, np.uint8)) == 41).all()


@pytest.mark.parametrize(
    ("stack", "shape", "reason"),
    [
        (lambda: [layers.Dense(3)], (10,), "must take one RGB picture"),
        (lambda: [layers.Conv2D(3, 1)], (64, 64, 1), "must take one RGB picture"),
        (lambda: [layers.Conv2D(3, 3)], (64, 64, 3), "must give a picture like its input"),
        (lambda: [layers.GlobalAveragePooling2D()], (None, None, 3), "must give a picture like its input"),
        (lambda: [layers.Rescaling(255)], (64, 64, 3), "pixel range"),
        (lambda: [layers.Rescaling(0, 0.5)], (64, 64, 3), "no picture"),
        (lambda: [layers.Lambda(lambda x: x)], (64, 64, 3), "'Lambda' could run code"),
    ],
)
def test_a_model_that_is_no_defense_is_refused(tmp_path, stack, shape, reason):
    sequential(*stack(), shape=shape).save(tmp_path / "m.keras")
    result = aurart("export", tmp_path / "m.keras")
    assert result.exit_code == 1
    assert "m.keras: " in result.stderr
    assert reason in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["m.keras"]


@pytest.mark.parametrize(
    "changes",
    [
        {"module": "theirs.layers", "class_name": "Custom"},
        {"module": None},
        {"registered_name": "Other"},
        {"class_name": "TFSMLayer"},
        {"class_name": "TorchModuleWrapper"},
        {"class_name": "StringLookup"},
        {"module": "keras.utils", "class_name": "function", "config": "set_random_seed"},
        {"config": {"activation": {"module": "builtins", "class_name": "function", "config": "print"}}},
    ],
)
def test_only_known_layers_are_built(tmp_path, changes, monkeypatch):
    sequential(layers.Activation("relu")).save(tmp_path / "m", zipped=False)
    assert load_network(tmp_path / "m").layers[0].activation is keras.activations.relu
    config = json.loads((tmp_path / "m" / "config.json").read_text())
    config["config"]["layers"][1] |= changes
    (tmp_path / "m" / "config.json").write_text(json.dumps(config))
    monkeypatch.setattr(keras.saving, "deserialize_keras_object", pytest.fail)
    with pytest.raises(AurartError, match="could run code"):
        load_network(tmp_path / "m")


@pytest.mark.parametrize("share", [0, 0.01, 0.99])
def test_a_cut_file_is_refused(authors_file, tmp_path, share):
    (tmp_path / "cut.keras").write_bytes(authors_file.read_bytes()[: int(authors_file.stat().st_size * share)])
    assert "cut.keras: not a readable .keras file" in aurart("export", tmp_path / "cut.keras").stderr


def test_a_keras_file_from_a_newer_release_is_refused(authors_file, tmp_path):
    with ZipFile(shutil.copy(authors_file, tmp_path / "new.keras"), "a") as archive:
        archive.writestr("aurart.json", '{"format_version": 99}')
    assert "format version 99" in aurart("export", tmp_path / "new.keras").stderr
