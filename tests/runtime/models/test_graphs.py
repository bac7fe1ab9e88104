import numpy as np
import onnx
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from auramask_rt.evaluate.quality.measures import output_psnr
from auramask_rt.runtime.defenses.network import open_network
from auramask_rt.runtime.models.graph_builder import GraphBuilder
from auramask_rt.runtime.models.graphs import (
    compress_weights,
    engine_graph,
    expand_weights,
    half_precision,
    read_graph,
    remove_output_identities,
)
from auramask_rt.runtime.models.properties import RunSettings
from tests.helpers import crops_for
from tests.runtime.backends.graphs import FLOAT, batched_model, finished


def weights(model):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


@given(exponent=st.integers(-12, 12), size=st.sampled_from([4, 255, 256, 1000]))
def test_compressing_only_rounds_a_weight_whatever_its_scale(exponent, size):
    values = np.random.default_rng(size).normal(0, 10.0**exponent, size).astype(np.float32)
    node = GraphBuilder()
    model = finished(node, {"x": (FLOAT, [size])}, {"y": (node("Mul", "x", values), FLOAT, [size])})
    compressed = compress_weights(model)
    onnx.checker.check_model(compressed, full_check=True)
    expanded = expand_weights(compressed)
    (restored,) = weights(expanded).values()
    assert (expanded.graph.node, restored.dtype) == (model.graph.node, np.float32)
    assert np.abs(restored - values).max() <= np.abs(values).max() / 2048 * (size >= 256)


def test_tensorrt_is_given_plain_weights_in_either_precision():
    model = batched_model()
    assert engine_graph(model, RunSettings()) is model
    assert engine_graph(compress_weights(model), RunSettings()).graph.node == model.graph.node
    assert half_precision(compress_weights(model)).graph.node == half_precision(model).graph.node


def test_outputs_keep_their_names_and_values_without_their_identities():
    node = GraphBuilder()
    double = node("Mul", "x", 2.0)
    sources = {"first": double, "twin": double, "later": node("Add", double, 1.0), "copy": "x"}
    node.nodes += [helper.make_node("Identity", [value], [name]) for name, value in sources.items()]
    model = node.model(*([helper.make_tensor_value_info(name, FLOAT, [1]) for name in each] for each in ("x", sources)))
    remove_output_identities(model)
    assert [each.output[0] for each in model.graph.node if each.op_type == "Identity"] == ["twin", "copy"]
    assert np.ravel(ReferenceEvaluator(model).run(None, {"x": np.float32([3])})).tolist() == [6, 6, 7, 3]


def test_a_compressed_defense_is_half_the_size_and_reads_back_in_fp32(protector, tmp_path):
    model, metadata = read_graph(protector.defense)
    onnx.save(compress_weights(model), path := tmp_path / "small.onnx")
    assert path.stat().st_size < 0.55 * model.ByteSize()
    assert {name: each.dtype for name, each in weights(read_graph(path)[0]).items()} == {
        name: each.dtype for name, each in weights(model).items()
    }
    crops = crops_for(metadata)
    assert output_psnr(open_network(path, "onnxruntime")(crops), protector.backend(crops)) > 55
