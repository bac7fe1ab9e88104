import io
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from auramask_rt import AurartError, NoFaceError, Protector, StillMatchesError
from auramask_rt.evaluate.quality.measures import face_quality
from auramask_rt.evaluate.verification.conditions import through_jpeg
from auramask_rt.runtime.defenses.face import small_face_boost
from auramask_rt.runtime.defenses.fitting import Fitter
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.face import central_face
from auramask_rt.runtime.faces.recogniser import BUNDLED_RECOGNISER, Recogniser
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.runtime.models.metadata import Metadata
from tests.groups import pair
from tests.helpers import SAMPLES, crops_for, difference, public_data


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
    weak, look = Protector(strength=0.5, verify=False, backend="onnxruntime", seed=0), protector.look(astronaut)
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


def test_tentative_detections_alone_do_not_make_a_photo_protected(protector, astronaut, monkeypatch):
    confident = protector.detector(astronaut)[0]
    tentative = replace(confident, landmarks=confident.landmarks + 200, score=0.8)
    monkeypatch.setattr(Detector, "__call__", lambda *_: [tentative])
    with pytest.raises(NoFaceError):
        protector.protect(astronaut)
    assert protector.protect(astronaut, allow_no_face=True).faces == []
    monkeypatch.setattr(Detector, "__call__", lambda *_: [confident, tentative])
    assert protector.protect(astronaut).faces == [confident]
    assert difference(protector.protect(astronaut).image, protector.look(astronaut))[260:].any()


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


def test_a_small_face_is_moved_as_far_as_a_large_one_for_an_unseen_recogniser(protector):
    judge, detector = Recogniser(public_data("models", "esp_mbf.onnx")), Detector(public_data("models", "yunet.onnx"))

    def cosine(photo):
        face = central_face(detector(photo), photo.shape)
        return judge.embed_face(photo, face) @ judge.embed_face(through_jpeg(protector.protect(photo).image), face)

    large = [read_photo(path).pixels for path in sorted(public_data("train", "lfw").rglob("*.jpg"))[::170]]
    small = [cv2.resize(each, None, fx=0.4, fy=0.4, interpolation=cv2.INTER_AREA) for each in large]
    assert np.mean(list(map(cosine, small))) < np.mean(list(map(cosine, large))) + 0.04


@pytest.mark.parametrize(("enlarged", "factor"), [(0.1, 1), (1, 1), (2, 1.2), (8, 1.3)])
def test_only_a_small_face_gets_a_stronger_change(enlarged, factor):
    assert small_face_boost(enlarged, Metadata()) == pytest.approx(factor)


@pytest.mark.parametrize("effort", ["fast", "normal", "best"])
@pytest.mark.parametrize("look", ["moon", "juno", "none"])
@pytest.mark.parametrize("name", ["astronaut.jpg", "grace_hopper.jpg"])
def test_a_posted_photo_no_longer_matches_and_the_look_alone_still_does(protector, name, look, effort):
    photo, chosen = read_photo(SAMPLES / name).pixels, protector.with_options(look=look, effort=effort)
    judge = Recogniser(BUNDLED_RECOGNISER)
    clean, filtered, protected = (
        judge.embed_face(image, protector.detect(image)[0])
        for image in (photo, *map(through_jpeg, (chosen.look(photo), chosen.protect(photo).image)))
    )
    assert clean @ filtered > 0.7
    assert clean @ protected < judge.stated_threshold


@pytest.mark.parametrize("look", ["nashville", "sutro"])
def test_the_change_goes_on_before_the_look(protector, astronaut, look):
    faces, chosen = protector.detect(astronaut), protector.with_options(look=look)
    plain = protector.with_options(look="none").render(astronaut, faces)
    assert np.array_equal(chosen.render(astronaut, faces), chosen.look(plain))


def test_a_face_drawn_onto_an_earlier_result_leaves_its_neighbour_changed(protector, astronaut):
    first = protector.detect(astronaut)[0]
    second, keys = replace(first, landmarks=first.landmarks + np.array([50, 0])), [np.zeros(64, np.uint8)]
    earlier = protector.render(astronaut, [first], keys)
    both = protector.render(astronaut, [second], keys, base_image=earlier.copy())
    alone, look = protector.render(astronaut, [second], keys), protector.look(astronaut)
    assert difference(both.astype(int) - earlier, alone.astype(int) - look).mean() < 0.01


def test_too_weak_a_change_is_redone_until_it_no_longer_matches(protector, astronaut):
    unchecked = Protector(backend="onnxruntime", strength=0.2, verify=False, seed=0).protect(astronaut)
    face, verifier = unchecked.faces[0], protector.verifier
    identity = verifier.identity(astronaut, face)
    assert verifier.similarity(unchecked.image, face, identity) > verifier.threshold
    assert verifier.similarity(protector.protect(astronaut, strength=0.2).image, face, identity) < verifier.threshold


def test_a_redo_takes_no_new_steps_and_its_report_is_true_of_every_finished_face(protector, monkeypatch):
    fit, fits = Fitter.fit, []
    monkeypatch.setattr(Fitter, "fit", lambda *given, **named: fits.append(1) or fit(*given, **named))
    weak, group, verifier = protector.with_options(strength=0.2), pair(), protector.verifier
    result = weak.protect(group)
    assert len(fits) == len(result.faces) == 2
    assert not np.array_equal(result.image, weak.with_options(verify=False).protect(group).image)
    fresh = [verifier.similarity(result.image, face, verifier.identity(group, face)) for face in result.faces]
    assert [each.similarity for each in result.face_results] == fresh


def test_a_face_that_no_strength_protects_is_withheld(protector, photos, tmp_path, monkeypatch):
    monkeypatch.setattr("auramask_rt.runtime.defenses.face.apply_fields", lambda *_: None)
    with pytest.raises(StillMatchesError, match=r"a\.jpg: .*still match"):
        protector.protect_file(photos / "a.jpg", tmp_path / "out.jpg")
    assert not (tmp_path / "out.jpg").exists()


def test_bytes_give_what_a_file_gives(protector, photos, tmp_path):
    protector.protect_file(photos / "a.jpg", tmp_path / "out.jpg")
    content, result = protector.protect_bytes((photos / "a.jpg").read_bytes())
    assert (content, len(result.faces)) == ((tmp_path / "out.jpg").read_bytes(), 1)


@pytest.mark.parametrize(("strength", "matching"), [(1, 0), (0.1, 2)])
def test_a_clip_reports_its_matching_frames_and_its_stretches_without_a_face(protector, astronaut, strength, matching):
    face = Image.fromarray(astronaut[:224, 113:337])
    frames = [face.rotate(0, translate=(shift, 0)) for shift in range(7)]
    frames += [Image.new("RGB", face.size, (level,) * 3) for level in (90, 120, 150)]
    frames[0].save(clip := io.BytesIO(), "PNG", save_all=True, append_images=frames[1:], duration=100)
    _, result = protector.with_options(strength=strength).protect_bytes(clip.getvalue())
    assert (result.frames, result.checked_frames, result.matching_frames) == (10, 2, matching)
    assert result.stretches_without_face == [pytest.approx((0.7, 1.0))]


@pytest.mark.parametrize("shrink", [4, 6])
def test_a_tiny_face_is_changed_enough_to_pass_the_check(protector, astronaut, shrink):
    face = protector.detect(astronaut)[0].transformed(np.eye(2, 3) / shrink)
    small = cv2.resize(astronaut, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    verifier = protector.verifier
    assert (
        verifier.similarity(protector.render(small, [face]), face, verifier.identity(small, face)) < verifier.threshold
    )
