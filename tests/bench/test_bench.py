import json

import pytest
from PIL import Image

from auramask_rt.bench import graphs, suite
from auramask_rt.bench.cases import keras_cases, runtime_cases
from auramask_rt.bench.measure import Timing
from auramask_rt.bench.report import table
from auramask_rt.runtime.models.locations import BUNDLED_DEFENSES
from auramask_rt.runtime.progress import reporting_progress
from tests.export.foreign import authors_model
from tests.helpers import aurart


def test_a_timing_counts_every_image_and_every_call():
    assert Timing.of(4, [0.01] * 99 + [1.01]) == Timing(4, 100, *map(pytest.approx, (200, 10, 20)))


def test_keras_gets_every_chance_to_be_fast(tmp_path):
    cases = keras_cases(tmp_path, ("tensorflow", "jax"), has_gpu=True)
    assert cases[0].keras_call == "predict"
    assert {(each.backend, each.compiled, each.policy) for each in cases[1:]} == {
        (*how, policy)
        for how in [("tensorflow", False), ("tensorflow", True), ("jax", True)]
        for policy in ("float32", "mixed_float16")
    }


def test_a_model_is_timed_in_keras_and_at_every_precision(tmp_path, monkeypatch):
    authors_model().save(tmp_path / "theirs.keras")
    monkeypatch.setattr(suite, "keras_cases", lambda *each: keras_cases(*each)[:2])
    monkeypatch.chdir(tmp_path)
    result = aurart("bench", "theirs.keras", "--seconds", 0, "--batch", 2, "--batch", 1)
    report = json.loads((tmp_path / "theirs-bench" / "bench.json").read_text())
    first, *rest, bundled = report["rows"]
    assert "x Keras's" in result.stdout
    assert {row["precision"] for row in rest if row["name"] == "onnxruntime"} == {"fp32", "fp16", "int8"}
    assert min(row["psnr"] for row in rest) > 35
    assert (bundled["name"], bundled["psnr"]) == ("another network: face-et", None)
    assert [timing["batch"] for timing in first["timings"]] == [1, 2]
    assert max(row["speedups"][0] for row in report["rows"] if row["is_keras"]) == 1
    assert first["peak_memory_mb"] > bundled["peak_memory_mb"] > 20
    assert Image.open(tmp_path / "theirs-bench" / "bench.png").width > 500


def test_the_whole_path_is_timed_beside_the_network_and_progress_is_reported(monkeypatch):
    monkeypatch.setattr(suite, "runtime_cases", lambda *each: runtime_cases(*each)[:1])
    monkeypatch.setattr(graphs, "PRECISIONS", ("fp32",))
    reports = []
    with reporting_progress(reports.append):
        report = suite.run_benchmark(BUNDLED_DEFENSES["face-et"], [1], seconds=0)
    assert [(frame.height, frame.timing.calls) for frame in report.whole_path] == [(720, 3), (1080, 3)]
    assert table(report).index("The network alone") < table(report).index("The whole path")
    assert "1920x1080" in table(report)
    finished = {each.task: each.done for each in reports if each.finished}
    assert finished.items() >= {"Exporting precisions": 1, "Timing the network": 1, "Timing whole frames": 2}.items()


def test_a_file_that_is_no_model_is_refused_by_name(tmp_path):
    (tmp_path / "x.onnx").write_text("no model")
    assert "x.onnx: not a usable ONNX model" in aurart("bench", tmp_path / "x.onnx").stderr
