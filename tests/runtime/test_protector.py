from dataclasses import replace

import cv2
import numpy as np
import pytest

from auramask_rt import AurartError, NoFaceError, Protector
from auramask_rt.evaluate.quality.measures import face_quality
from auramask_rt.runtime.defenses.face import boost
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.recogniser import Recogniser
from auramask_rt.runtime.looks import load_look
from tests.helpers import crops_for, difference, public_data


@pytest.mark.parametrize("scale", [0.5, 1, 4])
def test_the_face_changes_a_little_and_the_rest_has_the_look_alone(protector, astronaut, scale):
    image = cv2.resize(astronaut[:260, :350], None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    before = image.copy()
    result, look = protector.protect(image), protector.look(image)
    (face,) = result.faces
    assert 0.7 < face_quality(look, result.image, face.landmarks)[0] < 0.97
    assert np.array_equal(result.image[:, int(330 * scale) :], look[:, int(330 * scale) :])
    assert np.array_equal(image, before)


def test_each_face_of_a_group_is_changed(protector, astronaut):
    group = np.tile(astronaut[:224, 113:337], (4, 5, 1))
    changed = difference(protector.protect(group).image, protector.look(group)).reshape(4, 224, 5, 224, 3)
    assert changed[:, 80:150, :, 80:150].mean(axis=(1, 3, 4)).min() > 2


def test_a_change_fades_to_nothing_at_the_crops_edge(protector):
    changes = protector.backend(crops_for(protector.backend.metadata))
    assert (changes[:, [0, -1]] == 128).all()
    assert (changes[:, :, [0, -1]] == 128).all()


@pytest.mark.parametrize("look", ["moon", "inkwell"])
def test_a_black_and_white_look_stays_black_and_white(astronaut, look):
    assert not np.ptp(Protector(look=look, backend="onnxruntime").protect(astronaut).image, axis=2).any()


def test_strength_scales_the_change(protector, astronaut):
    weak, look = Protector(strength=0.5, backend="onnxruntime", seed=0), protector.look(astronaut)
    half, whole = (difference(each.protect(astronaut).image, look).sum() for each in (weak, protector))
    assert half / whole == pytest.approx(0.5, abs=0.08)


def test_no_face_is_an_error_unless_allowed(protector):
    blank = np.full((64, 64, 3), 90, np.uint8)
    with pytest.raises(NoFaceError):
        protector.protect(blank)
    assert np.array_equal(protector.protect(blank, allow_no_face=True).image, protector.look(blank))


@pytest.mark.parametrize("image", [np.zeros((9, 9, 3)), np.zeros((9, 9), np.uint8), np.zeros((0, 9, 3), np.uint8), "a"])
def test_other_arrays_are_refused(protector, image):
    with pytest.raises(AurartError, match="expected an RGB uint8 array"):
        protector.protect(image)


@pytest.mark.parametrize("strength", [0, -1, 4, float("nan")])
def test_a_useless_strength_is_refused(strength):
    with pytest.raises(AurartError, match="strength"):
        Protector(strength=strength)


def test_doubtful_finds_alone_do_not_make_a_photo_protected(protector, astronaut, monkeypatch):
    sure = protector.detector(astronaut)[0]
    doubtful = replace(sure, landmarks=sure.landmarks + 200, score=0.8)
    monkeypatch.setattr(Detector, "__call__", lambda *_: [doubtful])
    with pytest.raises(NoFaceError):
        protector.protect(astronaut)
    assert protector.protect(astronaut, allow_no_face=True).faces == []
    monkeypatch.setattr(Detector, "__call__", lambda *_: [sure, doubtful])
    assert protector.protect(astronaut).faces == [sure, doubtful]


def test_a_face_defense_gives_no_whole_frame():
    with pytest.raises(AurartError, match="no whole frame"):
        Protector(whole_frame=True, backend="onnxruntime")


def test_a_file_is_never_written_over_itself(protector, photos):
    (photos / "link.jpg").symlink_to("a.jpg")
    with pytest.raises(AurartError, match="would replace the original"):
        protector.protect_file(photos / "link.jpg", photos / "a.jpg")


def test_the_bundled_defense_moves_a_face_far_for_an_unseen_recogniser(protector, astronaut):
    judge, detector = Recogniser(public_data("models", "esp_mbf.onnx")), Detector(public_data("models", "yunet.onnx"))
    clean, look, protected = (
        judge.embed(judge.crop(image, detector(image)[0].landmarks))
        for image in (astronaut, protector.look(astronaut), protector.protect(astronaut).image)
    )
    assert clean @ look > 0.8
    assert clean @ protected < 0.35


@pytest.mark.parametrize(
    ("enlarged", "look", "factor"),
    [(0.1, "moon", 1), (1, "willow", 1), (2, "moon", 1.2), (8, "moon", 1.3), (1, "hefe", 1.16), (1, "inkwell", 1)],
)
def test_only_a_small_face_or_a_harsh_look_gets_a_stronger_change(enlarged, look, factor):
    assert boost(np.eye(2, 3) * enlarged, load_look(look)) == pytest.approx(factor)
