"""Builds real engines with TensorRT-RTX, which needs no GPU for that."""

import json

import numpy as np
import onnx
import pytest
from platformdirs import user_cache_path

from auramask_rt import AurartError
from auramask_rt.runtime.backends.tensorrt import builder
from auramask_rt.runtime.backends.tensorrt.label import built_for
from auramask_rt.runtime.installation import examine_gpu
from auramask_rt.runtime.models.graph_builder import GraphBuilder
from tests.runtime.backends.graphs import FLOAT, batched_model, write_batched, write_fixed

trt = pytest.importorskip("tensorrt_rtx")
pytestmark = pytest.mark.skipif(examine_gpu().works, reason="needs a machine with no GPU")


@pytest.mark.parametrize("write", [write_batched, write_fixed])
def test_any_graph_builds_and_its_label_leaves_turing_out(write, tmp_path):
    assert ", RTX 30 series or later, " in built_for(builder.build_engine(write(tmp_path)))


@pytest.fixture
def targets(monkeypatch):
    """Pretends that a T4 is present, and lists the compute capabilities that are asked for."""
    targets, real = [], trt.IBuilderConfig.set_compute_capability

    def on_a_t4(config, target, index):
        targets.append(target)
        return real(config, trt.ComputeCapability.SM75, index)

    monkeypatch.setattr(builder, "gpu_name", lambda: "Tesla T4")
    monkeypatch.setattr(trt.IBuilderConfig, "set_compute_capability", on_a_t4)
    return targets


def test_an_engine_is_built_for_the_gpu_that_is_present(targets, protector):
    assert ", Tesla T4, " in built_for(builder.build_engine(protector.defense))
    assert targets == [trt.ComputeCapability.CURRENT]


def test_a_failed_build_gives_its_cause_and_prints_nothing(targets, tmp_path, capfd):
    with pytest.raises(AurartError, match=r"batched\.onnx: .* for the Tesla T4 .*FP32 GEMM is not supported"):
        builder.build_engine(write_batched(tmp_path))
    assert capfd.readouterr().out == ""


@pytest.mark.filterwarnings("ignore:.*Timing cache")
def test_timings_are_kept_and_a_damaged_cache_is_replaced(monkeypatch, tmp_path):
    monkeypatch.setattr(builder, "builds_on_the_gpu", lambda: True)
    monkeypatch.setattr(builder, "gpu_name", lambda: "Orin")
    assert "Orin" in built_for(builder.build_engine(write_fixed(tmp_path)))
    (timings,) = user_cache_path("aurart").glob("*.timings")
    timings.write_bytes(b"damaged")
    assert builder.build_engine(write_fixed(tmp_path))
    assert timings.read_bytes() != b"damaged"


def test_metadata_that_a_label_can_not_hold_is_never_dropped_silently(tmp_path):
    model = batched_model()
    onnx.helper.set_model_props(model, {"aurart": json.dumps({"notes": "x" * 5000})})
    onnx.save(model, tmp_path / "long.onnx")
    with pytest.raises(AurartError, match=r"long\.onnx: its metadata is too long"):
        builder.build_engine(tmp_path / "long.onnx")
    assert "RTX 30" in built_for(builder.build_engine(tmp_path / "long.onnx", with_metadata=False))


def test_the_end_of_a_backward_pass_builds(tmp_path):
    node, kernel = GraphBuilder(), np.random.default_rng(0).random((32, 3, 3, 3))
    gradient = node("Mul", node("ConvTranspose", "x", kernel, strides=[2, 2], pads=[0, 0, 1, 1]), 4.0)
    node.nodes.append(onnx.helper.make_node("Identity", [gradient], ["y"]))
    shapes = {"x": ["N", 32, 48, 48], "y": ["N", 3, 96, 96]}
    model = node.model(*([onnx.helper.make_tensor_value_info(name, FLOAT, shape)] for name, shape in shapes.items()))
    onnx.save(model, tmp_path / "backward.onnx")
    assert builder.build_engine(tmp_path / "backward.onnx")


def test_a_file_that_is_no_model_is_refused_by_name(tmp_path):
    (tmp_path / "x.onnx").write_text("no model")
    with pytest.raises(AurartError, match=r"x\.onnx: not a usable ONNX model"):
        builder.build_engine(tmp_path / "x.onnx")
