import json
import shutil

import cv2
import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from auramask_rt.runtime.faces.alignment import FACE_TEMPLATE
from auramask_rt.runtime.faces.detector import BUNDLED_DETECTOR, Detector
from auramask_rt.train.detector.objective import ORIGINS, STRIDE, BothStages, detection_loss, encode, turn_targets
from auramask_rt.train.detector.scene import Label, Scene
from auramask_rt.train.detector.tiles import Material, Tiles
from auramask_rt.train.detector.training import draw_batch
from tests.helpers import SAMPLES, aurart

FACE = np.vstack([[[16, 10], [96, 112]], FACE_TEMPLATE])[None]
NOISE = np.random.default_rng(0).integers(1, 256, (120, 120, 3), np.uint8)
PORTRAIT = Scene(NOISE, FACE, np.array([Label.FACE]))


def tile_with_face(size, x, y, degrees):
    linear = cv2.getRotationMatrix2D((0, 0), degrees, size / 102)[:, :2]
    return PORTRAIT.viewed(PORTRAIT.centres[0], np.array([x, y]), linear, 160)


@given(
    size=st.floats(14, 140), x=st.floats(5, 155), y=st.floats(5, 155), degrees=st.floats(-50, 50), flip=st.booleans()
)
def test_every_face_has_cells_that_decode_to_it(size, x, y, degrees, flip):
    tile = tile_with_face(size, x, y, degrees)
    tile = tile.mirrored() if flip else tile
    wanted, _ = encode(tile)
    cell = np.flatnonzero(wanted[:, 0])[0]
    assert np.exp(wanted[cell, 3:5]) * STRIDE[cell] == pytest.approx(tile.sides[0], rel=1e-4)
    landmarks = (wanted[cell, 5:].reshape(5, 2) + ORIGINS[cell]) * STRIDE[cell]
    assert landmarks == pytest.approx(tile.points[0, 2:], abs=1e-3)
    assert landmarks[0, 0] < landmarks[1, 0]


def quarter_turned(tile):
    return tile.viewed(np.full(2, 79.5), np.full(2, 79.5), np.array([[0.0, 1], [-1, 0]]), 160)


@pytest.mark.parametrize("size", [15, 41, 100])
def test_turned_targets_are_those_of_the_turned_tile(size):
    tile = tile_with_face(size, 50.3, 71.2, 20)
    assert np.array_equal(quarter_turned(tile).pixels, np.rot90(tile.pixels))
    wanted, weights = (np.array(each)[0] for each in turn_targets(*(each[None] for each in encode(tile))))
    expected, expected_weights = encode(quarter_turned(tile))
    assert weights == pytest.approx(expected_weights)
    assert wanted * weights == pytest.approx(expected * weights, abs=1e-5)


def test_the_proposal_network_sees_each_quarter_turn_that_the_loss_expects():
    images = keras.Input((160, 160, 3))
    tile = tile_with_face(41, 50.3, 71.2, 10)
    shown, _ = BothStages(keras.Model(images, keras.layers.Identity()(images)))(np.stack([tile.pixels] * 4))
    assert np.array_equal(shown, [np.rot90(tile.pixels, turns) for turns in range(4)])

    def perfect_maps(tiles):
        wanted = np.stack([encode(each)[0] for each in tiles])
        wanted[..., 0] = 60 * wanted[..., 0] - 30
        return np.split(wanted, [400, 500], axis=1)

    turns = [tile]
    for _ in range(3):
        turns.append(quarter_turned(turns[-1]))
    batch = {name: np.stack([each] * 4) for name, each in zip(("wanted", "weights"), encode(tile), strict=True)}
    assert detection_loss((perfect_maps(turns), perfect_maps([tile] * 4)), batch)[0] < 1e-4
    assert detection_loss((perfect_maps([tile] * 4), perfect_maps([tile] * 4)), batch)[0] > 1


def test_tiles_repeat_with_their_seed_and_leave_their_sources_alone():
    background = Scene(NOISE[:40], FACE / 4, np.array([Label.HARD_NEGATIVE]))
    before = NOISE.copy(), FACE.copy()
    tiles = Tiles(Material([PORTRAIT], [PORTRAIT], [background], [PORTRAIT]))
    first, second = (draw_batch(tiles, 300, np.random.default_rng(1)) for _ in range(2))
    assert all(np.array_equal(first[name], second[name]) and np.isfinite(first[name]).all() for name in first)
    assert 0.5 < first["wanted"][..., 0].any(axis=1).mean() < 0.98
    assert np.array_equal(NOISE, before[0])
    assert np.array_equal(FACE, before[1])


def test_a_detector_is_trained_exported_and_measured(tmp_path):
    shutil.copytree(SAMPLES, tmp_path / "scenes")
    (tmp_path / "scenes.json").write_text(json.dumps({"astronaut.jpg": [[178, 62, 92, 116, 0]]}))
    (tmp_path / "empty").mkdir()
    Image.new("RGB", (200, 200), "teal").save(tmp_path / "empty" / "sea.png")
    recipe = {
        "scenes": tmp_path / "scenes.json",
        "portraits": [SAMPLES],
        "backgrounds": tmp_path / "empty",
        "face_crops": [SAMPLES],
        "batch_size": 3,
        "teacher": BUNDLED_DETECTOR,
    }
    (tmp_path / "r.json").write_text(json.dumps(recipe, default=str))
    assert aurart("detector", "train", tmp_path / "r.json", "--steps", 3, "-o", tmp_path / "d.keras").exit_code == 0
    assert aurart("detector", "export", tmp_path / "d.keras", "--confident-score", 0.97).exit_code == 0
    assert Detector(tmp_path / "d.onnx").confident_score == 0.97
    assert Detector(tmp_path / "d.onnx")(np.zeros((50, 70, 3), np.uint8)) == []
    report = json.loads(aurart("detector", "evaluate", tmp_path / "scenes.json", "--json").stdout)
    assert (report["faces"], report["found"]) == (1, 1)
    assert [count["found"] for count in report["by_turn"].values()] == [1] * 4
