import json

import numpy as np
from PIL import Image

from auramask_rt.evaluate.detection.counts import evaluate_detector, score_scene
from auramask_rt.runtime.faces.face import Face


def test_a_detection_is_on_a_face_or_false_or_neither():
    boxes = np.array([[0, 0, 40, 40], [100, 0, 140, 40], [200, 0, 220, 20], [300, 0, 340, 40]], float)
    detections = {0.9: [0, 0, 40, 44], 0.8: [120, 0, 160, 40], 0.7: [200, 0, 220, 20], 0.6: [400, 0, 440, 40]}
    faces = [Face(np.array(box, float), np.zeros((5, 2)), score) for score, box in detections.items()]
    on_faces, false = score_scene(faces, boxes, ignored=np.array([False, False, False, True]))
    assert (on_faces.tolist(), false.tolist()) == ([0.9, 0], [0.6])


def test_boxes_turn_with_their_scene_and_an_unannotated_face_is_false(astronaut, tmp_path):
    (tmp_path / "scenes").mkdir()
    for name in "abc":
        Image.fromarray(astronaut[:230, 120:440]).save(tmp_path / "scenes" / f"{name}.png")
    (tmp_path / "scenes.json").write_text(json.dumps({"a.png": [[58, 62, 92, 116, 0]], "b.png": [], "c.png": []}))
    report = evaluate_detector(None, tmp_path / "scenes.json", every=2)
    assert (report.faces, report.confident.found, report.confident.false_positives) == (1, 1, 1)
    assert {turn: count.found for turn, count in report.by_turn.items()} == {0: 1, 90: 1, 180: 1, 270: 1}
