import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from auramask_rt.runtime.faces.alignment import FACE_TEMPLATE
from auramask_rt.runtime.faces.detector import BUNDLED_DETECTOR, Detector
from auramask_rt.train.detector.objective import ORIGINS, STRIDE, encode
from auramask_rt.train.detector.scene import Scene
from tests.helpers import SAMPLES, aurart

FACE = np.vstack([[[16, 10], [96, 112]], FACE_TEMPLATE])[None]


@given(
    size=st.floats(14, 140), x=st.floats(5, 155), y=st.floats(5, 155), degrees=st.floats(-50, 50), flip=st.booleans()
)
def test_every_face_has_cells_that_decode_to_it(size, x, y, degrees, flip):
    scene = Scene(np.zeros((120, 120, 3), np.uint8), FACE, np.array([False]))
    tile = scene.viewed(scene.centres[0], np.array([x, y]), size / 102, np.exp(1j * np.radians(degrees)), 160)
    tile = tile.mirrored() if flip else tile
    wanted, _ = encode(tile)
    cell = np.flatnonzero(wanted[:, 0])[0]
    assert np.exp(wanted[cell, 3:5]) * STRIDE[cell] == pytest.approx(tile.sides[0], rel=1e-4)
    landmarks = (wanted[cell, 5:].reshape(5, 2) + ORIGINS[cell]) * STRIDE[cell]
    assert landmarks == pytest.approx(tile.points[0, 2:], abs=1e-3)
    assert landmarks[0, 0] < landmarks[1, 0]


def test_a_detector_is_trained_exported_and_measured(tmp_path):
    shutil.copytree(SAMPLES, tmp_path / "scenes")
    (tmp_path / "scenes.json").write_text(json.dumps({"astronaut.jpg": [[178, 62, 92, 116, 0]]}))
    (tmp_path / "empty").mkdir()
    Image.new("RGB", (200, 200), "teal").save(tmp_path / "empty" / "sea.png")
    recipe = {
        "scenes": tmp_path / "scenes.json",
        "portraits": [SAMPLES],
        "backgrounds": tmp_path / "empty",
        "teacher": BUNDLED_DETECTOR,
    }
    (tmp_path / "r.json").write_text(json.dumps(recipe, default=str))
    assert aurart("detector", "train", tmp_path / "r.json", "--steps", 3, "-o", tmp_path / "d.keras").exit_code == 0
    assert aurart("detector", "export", tmp_path / "d.keras").exit_code == 0
    assert Detector(tmp_path / "d.onnx")(np.zeros((50, 70, 3), np.uint8)) == []
    report = json.loads(aurart("detector", "evaluate", tmp_path / "scenes.json", "--json").stdout)
    assert (report["faces"], report["found"]) == (1, 1)
