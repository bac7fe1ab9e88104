import json
import shutil
from dataclasses import replace

import onnx
import pytest

from auramask_rt import Protector
from auramask_rt.evaluate.quality.measures import output_psnr
from auramask_rt.export import from_keras
from auramask_rt.export.deployed import Deployed
from auramask_rt.export.detector import export_detector
from auramask_rt.export.faces import BUNDLED_FACES
from auramask_rt.export.hints import Hints
from auramask_rt.export.profile import PROFILES, load_profile
from auramask_rt.runtime.backends.tensorrt.label import built_for
from auramask_rt.runtime.defenses import defense_for
from auramask_rt.runtime.errors import is_installed
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.models.graphs import read_graph
from auramask_rt.runtime.models.metadata import EngineSettings
from auramask_rt.train.storage.keras_file import load_metadata
from tests.helpers import ROOT, aurart, crops_for, public_data, write_recogniser

SHIPPED = ROOT / "train" / "face-et.keras"
needs_rtx = pytest.mark.skipif(not is_installed("tensorrt_rtx"), reason="TensorRT-RTX is not installed")


@pytest.fixture
def model(trained, tmp_path):
    return shutil.copy(trained, tmp_path / "tiny.keras")


@pytest.fixture(params=["face", "frame"])
def graph(request, protector, frame_defense, tmp_path):
    return shutil.copy(protector.defense if request.param == "face" else frame_defense, tmp_path / "d.onnx")


def test_an_exported_defense_describes_itself_and_is_applied(model, photos, monkeypatch):
    monkeypatch.setattr("auramask_rt.export.writing.installed_libraries", list)
    result = aurart("export", model)
    assert "fp32 graph" in result.stdout
    assert "No engine was built: neither TensorRT nor" in result.stdout
    assert replace(read_graph(model.with_suffix(".onnx"))[1], fingerprint="") == load_metadata(model)
    assert "look nashville" in aurart("apply", photos, "--defense", model.with_suffix(".onnx")).stderr


@pytest.mark.parametrize(("precision", "kernel"), [("fp32", "FLOAT"), ("fp16", "FLOAT16"), ("int8", "INT8")])
def test_each_precision_lives_in_the_graph_and_builds_a_real_engine(graph, astronaut, precision, kernel):
    result = aurart("export", graph, "--precision", precision, "--faces", BUNDLED_FACES, "--json")
    assert result.exit_code == 0, result.output
    output = graph.with_name(f"d-{precision}.onnx")
    model, metadata = read_graph(output)
    kernels = [each for each in model.graph.initializer if len(each.dims) == 4 and min(each.dims[:2]) > 4]
    assert {onnx.TensorProto.DataType.Name(each.data_type) for each in kernels} == {kernel}
    assert (metadata.precision, metadata.engine.precision) == (precision, precision)
    assert json.loads(result.stdout)["comparisons"][0]["name"] == f"{precision} graph"
    for backend in ("onnxruntime", "openvino"):
        ours, theirs = (
            Protector(each, backend=backend, effort="fast", verify=False, seed=0).protect(astronaut).image
            for each in (output, graph)
        )
        assert output_psnr(ours, theirs) > 45
    if is_installed("tensorrt_rtx"):
        assert built_for(output.with_suffix(".engine").read_bytes()).startswith("tensorrt_rtx 1.")


@needs_rtx
def test_by_default_the_engine_is_fp16(model):
    assert "fp16 graph for TensorRT" in aurart("export", model).stdout
    assert b'"engine": {"precision": "fp16"' in model.with_suffix(".engine").read_bytes()


def test_a_profile_travels_in_the_graph_and_into_a_triton_repository(graph, tmp_path):
    flags = ["--profile", "jetson", "-o", tmp_path / "edge.onnx", "--triton", tmp_path / "repository"]
    assert aurart("export", graph, *flags).exit_code == 0
    metadata = read_graph(tmp_path / "repository" / "edge" / "1" / "model.onnx")[1]
    config = (tmp_path / "repository" / "edge" / "config.pbtxt").read_text()
    assert metadata.engine == EngineSettings("fp16", 1, 4, 1024)
    assert "max_batch_size: 4\n" in config
    assert f'"outputs" data_type: TYPE_UINT8 dims: {list(defense_for(metadata).output_shape)}' in config
    assert "exists already" in aurart("export", graph, *flags).stderr
    assert "is fp16 already" in aurart("export", tmp_path / "edge.onnx", "--precision", "fp32").stderr


def test_the_named_profiles_and_the_example_hold_what_the_manual_says():
    batches = {name: load_profile(name).max_batch for name in PROFILES}
    assert batches == {"cpu": 16, "datacentre": 64, "desktop-rtx": 16, "jetson": 4}
    assert load_profile(ROOT / "export" / "small-board.json").max_batch == 2


def test_a_compact_export_is_half_the_size_and_gives_the_same_change(protector, tmp_path):
    for name, flags in {"whole": [], "compact": ["--compact"]}.items():
        assert aurart("export", "face-et", "--no-engine", "-o", tmp_path / f"{name}.onnx", *flags).exit_code == 0
    assert (tmp_path / "compact.onnx").stat().st_size < 0.55 * (tmp_path / "whole.onnx").stat().st_size
    crops = crops_for(protector.backend.metadata)
    assert output_psnr(Protector(tmp_path / "compact.onnx").backend(crops), protector.backend(crops)) > 55


def test_a_judge_sees_the_look_the_source_and_each_graph(graph, tmp_path):
    judge = write_recogniser(tmp_path / "judge.onnx")
    rows = json.loads(aurart("export", graph, "--judge", judge, "--no-engine", "--json").stdout)["comparisons"]
    alone, source, same, half = (row["protection"][0]["similarity"] for row in rows)
    assert alone != source == same == pytest.approx(half, abs=0.01)


def test_a_real_judge_finds_the_bundled_defense_protecting_in_int8(protector, tmp_path):
    flags = ["--faces", public_data("train", "synthetic"), "--judge", public_data("models", "esp_mfn.onnx")]
    result = aurart("export", protector.defense, "--profile", "cpu", "-o", tmp_path / "d.onnx", "--json", *flags)
    alone, source, int8, _ = (row["protection"][0] for row in json.loads(result.stdout)["comparisons"])
    assert (alone["matched"], alone["trained_against"]) == (1, True)
    assert alone["similarity"] - 0.5 > int8["similarity"] == pytest.approx(source["similarity"], abs=0.03)


@pytest.mark.parametrize("fault", ["wrong", "broken"])
def test_a_bad_conversion_leaves_no_file(model, monkeypatch, fault):
    real_convert = from_keras.convert

    def faulty(function, *rest):
        graph = real_convert(lambda crops: {name: each + 2 for name, each in function(crops).items()}, *rest)
        if fault == "broken":
            graph.graph.node[0].op_type = "Unknown"
        return graph

    monkeypatch.setattr(from_keras, "convert", faulty)
    result = aurart("export", model)
    assert result.exit_code == 1
    assert "tiny.onnx: not written" in result.stderr
    assert list(model.parent.iterdir()) == [model]


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["--precision", "int8"], "--faces"),
        (["--profile", "jetsen"], "no bundled profile (cpu, "),
        (["--look", "moon"], "describes itself"),
        (["-o", "d.keras"], "must end in .onnx"),
        (["-o", "d.onnx"], "would replace it"),
    ],
)
def test_wrong_flags_are_refused_before_anything_is_written(protector, tmp_path, monkeypatch, flags, reason):
    monkeypatch.chdir(tmp_path)
    shutil.copy(protector.defense, "d.onnx")
    assert reason in aurart("export", "d.onnx", *flags).stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [protector.defense.read_bytes()]


def test_someone_elses_onnx_file_is_not_replaced(model):
    before = write_recogniser(model.with_suffix(".onnx")).read_bytes()
    assert "tiny.onnx: exists and is not an earlier export" in aurart("export", model).stderr
    assert model.with_suffix(".onnx").read_bytes() == before


def test_the_shipped_keras_file_still_gives_the_default_defense(protector):
    deployed, bundled = Deployed(ROOT / "train" / "face-et.keras", Hints()), protector.backend
    crops = crops_for(deployed.metadata)
    assert deployed.metadata == replace(bundled.metadata, fingerprint="")
    assert output_psnr(bundled(crops), deployed(crops).numpy()) > 70


def test_the_shipped_keras_file_still_gives_the_bundled_detector(protector, astronaut, tmp_path):
    proposals = ROOT / "train" / "detector-proposals.keras"
    export_detector(ROOT / "train" / "detector.keras", tmp_path / "d.onnx", proposals=proposals)
    plain, (face,) = Detector(tmp_path / "d.onnx"), protector.detector(astronaut[:240, 100:340])
    assert plain.settings == protector.detector.settings
    ours, theirs = (each.refine(astronaut[:240, 100:340], face).landmarks for each in (plain, protector.detector))
    assert ours == pytest.approx(theirs, abs=0.01)
    export_detector(ROOT / "train" / "detector.keras", tmp_path / "d.onnx", BUNDLED_FACES, proposals)
    assert (tmp_path / "d.proposals.onnx").stat().st_size < plain.path.stat().st_size / 3
    assert Detector(tmp_path / "d.onnx")(astronaut)[0].landmarks == pytest.approx(plain(astronaut)[0].landmarks, abs=2)


def test_a_bundled_defense_is_exported_by_name_and_without_keras(tmp_path, monkeypatch):
    monkeypatch.setattr("auramask_rt.runtime.installation.is_installed", lambda module: module != "keras")
    monkeypatch.chdir(tmp_path)
    assert aurart("export", "face-et", "--profile", "jetson").exit_code == 0
    assert Protector(tmp_path / "face-et-fp16.onnx").backend.metadata.engine.max_batch == 4
