import json

import pytest
from PIL import Image

from auramask_rt.bench import suite
from auramask_rt.bench.contenders import keras_contenders
from auramask_rt.bench.measure import Timing
from tests.export.foreign import authors_model
from tests.helpers import aurart


def test_a_timing_counts_every_image_and_every_call():
    assert Timing.of(4, [0.01] * 99 + [1.01]) == Timing(4, 100, *map(pytest.approx, (200, 10, 20)))


def test_keras_gets_every_chance_to_be_fast(tmp_path):
    contenders = keras_contenders(tmp_path, ("tensorflow", "jax"), has_gpu=True)
    assert contenders[0].keras_call == "predict"
    assert {(each.backend, each.compiled, each.policy) for each in contenders[1:]} == {
        (*how, policy)
        for how in [("tensorflow", False), ("tensorflow", True), ("jax", True)]
        for policy in ("float32", "mixed_float16")
    }


def test_a_model_is_timed_in_keras_and_at_every_precision(tmp_path, monkeypatch):
    authors_model().save(tmp_path / "theirs.keras")
    monkeypatch.setattr(suite, "keras_contenders", lambda *each: keras_contenders(*each)[:2])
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


def test_a_file_that_is_no_model_is_refused_by_name(tmp_path):
    (tmp_path / "x.onnx").write_text("no model")
    assert "x.onnx: not a usable ONNX model" in aurart("bench", tmp_path / "x.onnx").stderr
