import cv2
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from auramask_rt import AurartError
from auramask_rt.evaluate.detection.poses import POSES, found_by_pose
from auramask_rt.runtime.faces.alignment import transform
from auramask_rt.runtime.faces.detector import BUNDLED_DETECTOR, Detector
from auramask_rt.runtime.faces.face import central_face, overlaps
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
