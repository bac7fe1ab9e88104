import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from auramask_rt.evaluate.quality.measures import output_psnr
from auramask_rt.export.graphs import ops
from auramask_rt.export.graphs.tensor import Graph
from auramask_rt.export.standalone import graph as assembly
from auramask_rt.export.standalone import proposals
from auramask_rt.export.standalone.check import TEST_KEY
from auramask_rt.export.standalone.graph import standalone_graph
from auramask_rt.export.standalone.pyramid import SEARCHES, Pyramid
from auramask_rt.export.standalone.settings import StandaloneSettings
from auramask_rt.runtime.backends import open_backend
from auramask_rt.runtime.errors import is_installed
from auramask_rt.runtime.faces.face import overlaps
from auramask_rt.runtime.models.sessions import onnxruntime
from tests.helpers import SAMPLES, aurart, difference

SIZE = WIDTH, HEIGHT = 450, 190
QUICK = ("fuse", "--standalone", "--size", "160x128", "--effort", "fast", "--max-faces", "1", "--no-engine")
DATA_DEPENDENT = {"If", "Loop", "Scan", "NonZero", "NonMaxSuppression", "Unique", "Compress"}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    path = tmp_path_factory.mktemp("standalone") / "frame.onnx"
    result = aurart(
        "fuse", "--standalone", "--size", f"{WIDTH}x{HEIGHT}", "-o", path, "--triton", path.parent / "models"
    )
    assert result.exit_code == 0, result.output
    return path


@pytest.fixture(scope="module")
def default(exported):
    return runner(onnx.load(exported))


@pytest.fixture(scope="module")
def plain(protector):
    return protector.with_options(look="none", effort="fast")


@pytest.fixture(scope="module")
def head(astronaut):
    return cv2.resize(astronaut[20:220, 125:325], (150, 150), interpolation=cv2.INTER_AREA)


def runner(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda frame, key=TEST_KEY: [each[0] for each in session.run(None, {"image": frame[None], "key": key[None]})]


def frame_of(*heads, size=SIZE):
    frame = np.full((*size[::-1], 3), 120, np.uint8)
    for index, each in enumerate(heads):
        frame[: len(each), index * len(each) : (index + 1) * len(each)] = each
    return frame


def still_match(protector, frame, output):
    verifier, faces = protector.verifier, filter(protector.detector.is_confident, protector.detect(frame))
    return [verifier.similarity(output, face, verifier.identity(frame, face)) > verifier.threshold for face in faces]


def test_it_has_the_promised_tensors_and_only_standard_operators_of_fixed_shape(exported):
    onnx.checker.check_model(model := onnx.load(exported), full_check=True)
    assert {node.domain for node in model.graph.node} == {""}
    assert DATA_DEPENDENT.isdisjoint(node.op_type for node in model.graph.node)
    assert json.loads(model.metadata_props[0].value)["effort"] == "normal"
    assert (exported.parent / "models/frame/1/model.onnx").read_bytes() == exported.read_bytes()
    assert (exported.parent / "models/frame/config.pbtxt").read_text().splitlines()[1:] == [
        "max_batch_size: 0",
        'input { name: "image" data_type: TYPE_UINT8 dims: [1, 190, 450, 3] }',
        'input { name: "key" data_type: TYPE_UINT8 dims: [1, 64] }',
        'output { name: "protected" data_type: TYPE_UINT8 dims: [1, 190, 450, 3] }',
        'output { name: "boxes" data_type: TYPE_FP32 dims: [1, 2, 4] }',
        'output { name: "scores" data_type: TYPE_FP32 dims: [1, 2] }',
    ]


def test_tensorrt_rtx_builds_it(exported):
    assert exported.with_suffix(".engine").exists() == is_installed("tensorrt_rtx")


def test_the_test_input_gives_the_expected_result_on_openvino_too(exported, default):
    frame, expected = (
        np.array(Image.open(exported.with_suffix(f".test-{each}.png"))) for each in ("input", "expected")
    )
    key = np.fromfile(exported.with_suffix(".test-key.bin"), np.uint8)
    assert output_psnr(default(frame, key)[0], expected) > 45
    pytest.importorskip("openvino")
    with open_backend(exported, "openvino") as backend:
        assert output_psnr(backend.run({"image": frame[None], "key": key[None]})["protected"][0], expected) > 45


def test_a_library_that_drops_to_16_bits_never_shows_a_bare_face(plain, head):
    pytest.importorskip("openvino")
    from auramask_rt.runtime.backends.openvino import openvino

    core, graph = openvino.Core(), standalone_graph(plain, StandaloneSettings((160, 160), 1, allow_no_face=True))
    model = core.compile_model(core.read_model(graph.SerializeToString()), "CPU", {"INFERENCE_PRECISION_HINT": "bf16"})
    frame = frame_of(head, size=(160, 160))
    output = model({"image": frame[None], "key": TEST_KEY[None]})["protected"][0]
    # It depends on the processor whether OpenVINO lowers the coordinates too, which blanks the frame.
    assert still_match(plain, frame, output) == [False]


def test_coordinates_that_are_rounded_as_in_16_bits_blank_the_frame(plain, head, monkeypatch):
    exact = assembly.sample
    monkeypatch.setattr(assembly, "sample", lambda line, at: exact(line, at.map(lambda each: ops.rint(each / 8) * 8)))
    run = runner(standalone_graph(plain, StandaloneSettings((160, 160), 1, allow_no_face=True)))
    output, _, scores = run(frame_of(head, size=(160, 160)))
    assert not output.any()
    assert not scores.any()


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_both_faces_are_found_and_no_longer_match_however_one_is_turned(default, protector, head, turns):
    frame = frame_of(head, np.rot90(head, turns))
    output, boxes, _ = default(frame)
    assert (overlaps(np.array([face.box for face in protector.detect(frame)[:2]]), boxes).max(axis=1) > 0.7).all()
    assert output.any()
    assert still_match(protector, frame, protector.look(frame)) == [True, True]
    assert still_match(protector, frame, output) == [False, False]


@pytest.mark.parametrize(("gain", "offset"), [(0.12, 0), (0.08, 150)], ids=["dark", "faint"])
def test_a_face_that_is_hard_to_see_is_found_beside_a_clear_one(default, head, gain, offset):
    output, boxes, _ = default(frame_of(head, np.uint8(head * gain + offset)))
    assert output.any()
    assert sorted(boxes[:, 2] // len(head)) == [0, 1]
    assert boxes.any(axis=1).all()


@pytest.mark.parametrize("count", [0, 3])
def test_a_frame_with_no_face_or_too_many_is_blank(default, head, count):
    output, boxes, scores = default(frame_of(*[head] * count))
    assert not output.any()
    assert np.count_nonzero(scores) == boxes.any(axis=1).sum() == min(count, 2)


def test_a_frame_is_blank_if_a_proposal_could_not_be_refined(plain, head, monkeypatch):
    monkeypatch.setattr(proposals, "SPARE_SLOTS", -2)  # which leaves one slot for each of two faces
    monkeypatch.setattr(assembly, "TENTATIVE_SLOTS", 0)
    output, _, scores = runner(standalone_graph(plain, StandaloneSettings(SIZE)))(frame_of(head, head, head))
    assert scores.all()
    assert not output.any()


@pytest.mark.parametrize("allow_no_face", [False, True])
def test_a_tentative_face_is_never_let_through_bare(plain, head, monkeypatch, allow_no_face):
    monkeypatch.setattr(plain.detector, "settings", replace(plain.detector.settings, confident_score=1))
    run = runner(standalone_graph(plain, StandaloneSettings(SIZE, 1, allow_no_face=allow_no_face)))
    monkeypatch.undo()
    frame, empty = frame_of(head), frame_of()
    assert np.array_equal(run(empty)[0], empty * allow_no_face)
    assert (output := run(frame)[0]).any() == allow_no_face
    assert still_match(plain, frame, output) == [False]


@pytest.mark.parametrize("tentative", [1, 2])
def test_one_tentative_face_beyond_the_limit_is_changed_and_two_blank_the_frame(plain, head, monkeypatch, tentative):
    monkeypatch.setattr(plain.detector, "settings", replace(plain.detector.settings, confident_score=1))
    run = runner(standalone_graph(plain, StandaloneSettings(SIZE, 1, allow_no_face=True)))
    monkeypatch.undo()
    output = run(frame := frame_of(*[head] * (1 + tentative)))[0]
    assert output.any() == (tentative == 1)
    assert still_match(plain, frame, output) == [False] * (1 + tentative)


def test_each_key_and_each_face_gets_a_change_of_its_own(default, protector, head):
    frame, side = frame_of(head, head), len(head)
    first, again, other = (
        default(frame, key)[0] - protector.look(frame).astype(float)
        for key in (TEST_KEY, TEST_KEY, np.roll(TEST_KEY, 1))
    )
    left, right, other_left = first[:, :side], first[:, side : 2 * side], other[:, :side]
    assert np.array_equal(first, again)
    # The second face's key is the first's, rolled by one byte.
    assert np.abs(right - other_left).mean() < np.abs(right - left).mean()


def test_the_tiles_hold_the_whole_change_or_the_frame_is_blank(plain, head):
    size = 301, 163
    whole, tiled, cramped = (
        runner(standalone_graph(plain, StandaloneSettings(size, 1, area))) for area in (1, 0.4, 0.03)
    )
    for shift in np.random.default_rng(0).integers((-20, -40), (50, 180), (3, 2)):
        frame = cv2.warpAffine(
            head, cv2.getRotationMatrix2D((75, 75), shift[0], 1) + np.c_[[0, 0], [0, 0], shift[::-1]], size
        )
        assert (output := tiled(frame)[0]).any()
        assert difference(whole(frame)[0], output).max() <= 1
        assert still_match(plain, frame, output) == [False]
        assert not cramped(frame)[0].any()


@settings(max_examples=10)
@given(st.integers(128, 700), st.integers(128, 700), st.sampled_from(["fast", "normal"]))
def test_every_place_on_the_sheet_maps_back_to_the_place_in_the_frame_that_it_shows(width, height, effort):
    graph = Graph()
    pyramid = Pyramid(graph.input("frame", np.float32, (1, 3, height, width)), effort)
    ramps = np.float32([*np.indices((height, width))[::-1], np.zeros((height, width))])[None]
    session = onnxruntime.InferenceSession(graph.model(sheet=pyramid.sheet).SerializeToString())
    across, down, _ = session.run(None, {"frame": ramps})[0][0]
    assert {panel.search for panel in pyramid.panels} == set(range(len(SEARCHES)))
    for panel in (each for each in pyramid.panels if not SEARCHES[each.search][1]):
        y, x = np.mgrid[panel.top : panel.top + panel.height, panel.left : panel.left + panel.width]
        factor, offset = panel.to_frame()
        assert np.abs((x + 1j * y) * factor + offset - (across[y, x] + 1j * down[y, x])).max() < 0.01


def test_a_frame_that_is_searched_from_half_size_comes_out_as_from_the_runtime(plain, astronaut, head):
    frame = frame_of(cv2.resize(astronaut[20:220, 125:325], (440, 440)), size=(800, 448))
    frame[300:370, 600:670] = cv2.resize(head, (70, 70), interpolation=cv2.INTER_AREA)
    output = runner(standalone_graph(plain, StandaloneSettings((800, 448))))(frame)[0]
    faces = sorted(plain.detector.detect_in_frame(frame, 0)[:2], key=lambda face: face.box[0])
    expected = plain.render(frame, faces, [TEST_KEY, np.roll(TEST_KEY, 1)])
    for part in (np.s_[:, :440], np.s_[:, 440:]):
        assert output_psnr(output[part], expected[part]) > output_psnr(frame[part], expected[part]) + 4


@pytest.mark.parametrize(
    "flags",
    [
        ["--precision", "fp16", "--look", "sutro", "--allow-no-face"],
        ["--precision", "int8", "--look", "maven"],
        ["--defense", "face-base", "--effort", "normal", "--strength", "1.2"],
    ],
    ids=["fp16", "int8", "face-base"],
)
def test_other_choices_pass_the_check_and_replace_an_earlier_export(exported, tmp_path, flags):
    for earlier in exported.parent.glob("frame.*"):
        shutil.copy(earlier, tmp_path)
    assert "agrees with the runtime" in aurart(*QUICK, *flags, "-o", tmp_path / "frame.onnx").stdout
    assert Image.open(tmp_path / "frame.test-expected.png").size == (160, 128)


def test_a_graph_that_leaves_the_face_bare_is_not_written(tmp_path, monkeypatch):
    fields = assembly.network_fields
    monkeypatch.setattr(assembly, "network_fields", lambda *arguments: fields(*arguments) * 0)
    assert "frame.onnx: not written. On a face" in aurart(*QUICK, "-o", tmp_path / "frame.onnx").stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["frame.onnx", "frame.test-input.png"])
def test_another_programs_file_is_not_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert f"{name}: exists and is not" in aurart(*QUICK, "-o", tmp_path / "frame.onnx").stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_misuse_is_explained(exported, tmp_path):
    applied = aurart(
        "apply", SAMPLES / "astronaut.jpg", "--defense", exported, "--backend", "onnxruntime", "-o", tmp_path
    )
    assert "frame.onnx: is a standalone file" in applied.stderr
    assert "--allow-no-face needs --standalone" in aurart("fuse", "--allow-no-face").stderr
    assert "int8 needs --standalone" in aurart("fuse", "--precision", "int8").stderr
    assert "aurart fuse --standalone" in aurart("export", "--help").stdout.replace("\n ", "")
