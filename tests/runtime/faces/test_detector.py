import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from auramask_rt import AurartError
from auramask_rt.evaluate.detection.poses import POSES, found_by_pose
from auramask_rt.runtime.faces import turns
from auramask_rt.runtime.faces.alignment import transform
from auramask_rt.runtime.faces.detector import BUNDLED_DETECTOR, Detector, proposal_path
from auramask_rt.runtime.faces.detector_settings import METADATA_KEY, DetectorSettings
from auramask_rt.runtime.faces.face import central_face, overlaps
from auramask_rt.runtime.faces.proposals import propose_faces
from auramask_rt.runtime.faces.refinement import refine_proposals
from auramask_rt.runtime.media.folders import find_photos
from auramask_rt.runtime.media.photo import read_photo
from tests.helpers import public_data, write_recogniser

EYES = np.array([[204, 101], [247, 103]])


@pytest.fixture(scope="module")
def detector():
    return Detector()


@given(degrees=st.floats(-30, 30), scale=st.floats(0.3, 5))
def test_a_face_is_found_once_at_any_size_and_tilt(detector, astronaut, degrees, scale):
    side = int(260 * scale)
    matrix = cv2.getRotationMatrix2D((225, 120), degrees, scale)
    matrix[:, 2] += side / 2 - np.array([225, 120])
    (face,) = detector(cv2.warpAffine(astronaut, matrix, (side, side)))
    assert face.landmarks[:2] == pytest.approx(transform(EYES, matrix), abs=7 * scale)


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_face_on_its_side_or_upside_down_gets_its_own_landmarks(detector, astronaut, quarters):
    matrix = cv2.getRotationMatrix2D((255.5, 255.5), 90 * quarters, 1)
    face = detector(cv2.warpAffine(astronaut, matrix, (512, 512)))[0]
    assert face.score > detector.confident_score
    assert face.landmarks[:2] == pytest.approx(transform(EYES, matrix), abs=7)


def test_an_upside_down_face_that_passes_for_upright_is_still_turned(detector, astronaut, monkeypatch):
    def flattering(*arguments):
        faces = refine_proposals(*arguments)
        return [replace(face, score=0.96) if abs(face.roll) < 90 else face for face in faces]

    upside_down = np.ascontiguousarray(astronaut[:240, 105:345][::-1, ::-1])
    (real,) = filter(detector.is_confident, detector(upside_down))
    mistaken = replace(real, landmarks=2 * real.centre - real.landmarks)
    monkeypatch.setattr(turns, "refine_proposals", flattering)
    monkeypatch.setattr(
        turns, "propose_faces", lambda *given, **how: propose_faces(*given, **how) if how.get("turns") else [mistaken]
    )
    assert abs(detector(upside_down)[0].roll) > 160
    assert abs(detector.detect_in_frame(upside_down, 0)[0].roll) > 160


def portrait(astronaut, side):
    """The astronaut's head and shoulders, in which the face has about half of `side`."""
    return cv2.resize(astronaut[20:220, 125:325], (side, side), interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_turned_group_photo_gives_the_faces_of_the_upright_one(detector, astronaut, quarters):
    group = np.full((330, 500, 3), 120, np.uint8)
    for left, side in [(0, 50), (55, 64), (125, 90), (220, 120), (345, 150)]:
        group[100 : 100 + side, left : left + side] = portrait(astronaut, side)
    faces = detector(np.ascontiguousarray(np.rot90(group, quarters)))
    assert [detector.is_confident(face) for face in faces] == [True] * 5
    assert all(abs((face.roll - 90 * quarters + 180) % 360 - 180) < 15 for face in faces)


@given(degrees=st.floats(-180, 180))
def test_a_face_at_any_angle_is_found_beside_an_upright_one(detector, astronaut, degrees):
    matrix = cv2.getRotationMatrix2D((225, 120), degrees, 1)
    matrix[:, 2] += (-105, 0)
    faces = detector(np.hstack([cv2.warpAffine(astronaut, matrix, (240, 240)), astronaut[:240, 105:345]]))
    turned, _ = sorted(filter(detector.is_confident, faces), key=lambda face: face.centre[0])
    assert turned.landmarks[:2] == pytest.approx(transform(EYES, matrix), abs=8)


@pytest.mark.parametrize(("contrast", "floor"), [(0.08, 10), (0.08, 120), (0.15, 210)])
def test_a_faint_face_is_found_beside_a_clear_one(detector, astronaut, contrast, floor):
    clear = portrait(astronaut, 260)
    faces = detector(np.hstack([clear, (clear * contrast + floor).astype(np.uint8)]))
    assert [detector.is_confident(face) for face in faces] == [True, True]


def test_a_video_finds_a_second_face_on_its_side_within_four_frames(detector, astronaut):
    upright = portrait(astronaut, 220)
    frame = np.hstack([upright, np.rot90(upright)])
    assert max(len(detector.detect_in_frame(frame, index)) for index in range(4)) == 2
    assert all(detector.detect_in_frame(frame[:, 220:], index) for index in range(4))


def with_settings(folder, text):
    """A copy of the bundled detector with `text` as its settings, and with no proposal detector."""
    model = onnx.load(BUNDLED_DETECTOR)
    onnx.helper.set_model_props(model, {METADATA_KEY: text} if text else {})
    onnx.save(model, folder / "mine.onnx")
    return folder / "mine.onnx"


def test_thresholds_come_from_the_file(astronaut, tmp_path):
    strict = DetectorSettings(tentative_score=1, confident_score=1)
    assert Detector(with_settings(tmp_path, strict.to_json()))(astronaut) == []
    plain = Detector(with_settings(tmp_path, None))
    assert (plain.confident_score, plain.settings.search_turns) == (0.64, False)
    assert plain(astronaut)[0].landmarks[:2] == pytest.approx(EYES, abs=7)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"format_version": 2}, "Upgrade"),
        ({"format_version": 1, "confident_score": float("nan")}, "between 0 and 1"),
        ({"format_version": 1, "confident_score": 0.1}, "at least tentative_score"),
        ({"format_version": 1, "confident_score": "high"}, "damaged"),
        ([], "damaged"),
    ],
)
def test_unusable_settings_are_refused(tmp_path, fields, message):
    with pytest.raises(AurartError, match=rf"mine\.onnx: .*{message}"):
        Detector(with_settings(tmp_path, json.dumps(fields)))


def test_a_proposal_detector_is_found_under_its_earlier_name_and_missed_where_it_is_needed(tmp_path):
    path = shutil.copy(BUNDLED_DETECTOR, tmp_path / "mine.onnx")
    with pytest.raises(AurartError, match=r"needs its proposal detector, mine\.proposals\.onnx"):
        Detector(path)
    earlier = shutil.copy(proposal_path(BUNDLED_DETECTOR), tmp_path / "mine.scout.onnx")
    assert Detector(path).files == [path, earlier]


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("photos/biden.jpg", 1),
        ("field/sideways_biden.jpg", 1),
        ("field/sideways_2008_002470.jpg", 6),
        ("field/faint_second_face.png", 2),
    ],
)
def test_the_confident_faces_of_public_photos_are_the_people_in_them(detector, name, count):
    assert sum(map(detector.is_confident, detector(read_photo(public_data(name)).pixels))) == count


def test_dogs_are_not_counted_and_the_man_on_the_magazine_behind_them_is(detector):
    pixels = read_photo(public_data("photos", "dogs.jpg")).pixels.copy()
    (face,) = filter(detector.is_confident, detector(pixels))
    assert face.centre == pytest.approx([85, 475], abs=10)
    pixels[450:500, 55:115] = 0
    assert not any(map(detector.is_confident, detector(pixels)))


def test_every_face_of_a_crowd_is_found_across_tile_edges(detector, astronaut):
    crowd = np.tile(cv2.resize(astronaut[20:220, 125:325], (90, 90), interpolation=cv2.INTER_AREA), (13, 25, 1))
    assert len(detector(crowd)) == 13 * 25


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (3000, 2), (300, 300)])
def test_a_blank_picture_of_any_shape_has_no_face(detector, shape):
    assert detector(np.full((*shape, 3), 128, np.uint8)) == []


def test_opencv_reads_the_bundled_detector_as_a_yunet(detector, astronaut):
    small = cv2.resize(astronaut, (256, 256), interpolation=cv2.INTER_AREA)
    _, rows = cv2.FaceDetectorYN.create(str(BUNDLED_DETECTOR), "", (256, 256), 0.6).detect(small[..., ::-1].copy())
    assert rows[0, 4:14].reshape(5, 2) == pytest.approx(detector(small)[0].landmarks, abs=3)


def test_yunet_comes_from_its_makers_repo_and_may_take_one_size_only(astronaut, tmp_path, monkeypatch):
    model = onnx.load(BUNDLED_DETECTOR)
    for dimension, size in zip(model.graph.input[0].type.tensor_type.shape.dim, (1, 3, 640, 640), strict=True):
        dimension.dim_value = size
    del model.metadata_props[:]
    onnx.save(model, tmp_path / "face_detection_yunet_2023mar.onnx")
    files = {"opencv/face_detection_yunet": tmp_path}
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda repo, allow_patterns: files[repo])
    assert len(Detector("yunet")(np.tile(astronaut[:220], (2, 3, 1)))) == 6
    files.clear()
    with pytest.raises(AurartError, match="give its path"):
        Detector("yunet")


def test_another_kind_of_network_is_refused(tmp_path):
    with pytest.raises(AurartError, match=r"other\.onnx: not a face detector"):
        Detector(write_recogniser(tmp_path / "other.onnx"))


def test_yunet_runs_through_the_same_code(detector, astronaut):
    theirs = Detector(public_data("models", "yunet.onnx"))(astronaut)[0]
    assert overlaps(theirs.box[None], detector(astronaut)[0].box[None]) > 0.7


def test_every_studio_portrait_is_found(detector):
    for path in find_photos(public_data("portraits")):
        pixels = read_photo(path).pixels
        assert central_face(detector(pixels), pixels.shape), path


def test_a_face_is_found_in_every_pose(tmp_path, astronaut):
    Image.fromarray(astronaut[:240, 105:345]).save(tmp_path / "a.png")
    assert found_by_pose(Detector(), tmp_path) == dict.fromkeys(POSES, 1)
