import json
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from auramask_rt.runtime.faces.alignment import FACE_TEMPLATE
from auramask_rt.runtime.faces.detector import BUNDLED_DETECTOR, Detector
from auramask_rt.train.detector.objective import ORIGINS, STRIDE, detection_loss, encode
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


@pytest.mark.parametrize(("degrees", "is_face"), [(0, True), (45, True), (-90, False), (180, False)])
def test_a_turned_face_is_a_negative(degrees, is_face):
    wanted, weights = (each[None] for each in encode(tile_with_face(41, 50, 70, degrees)))
    firing, silent = wanted.copy(), wanted.copy()
    firing[..., 0], silent[..., 0] = 60 * wanted[..., 0] - 30, -30
    right, wrong = (
        float(detection_loss(np.split(output, [400, 500], axis=1), {"wanted": wanted, "weights": weights})[0])
        for output in ((firing, silent) if is_face else (silent, firing))
    )
    assert right < 1e-4
    assert wrong > 1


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
