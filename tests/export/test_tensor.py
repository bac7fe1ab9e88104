import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

from auramask_rt.export.graphs import ops
from auramask_rt.export.graphs.tensor import Graph
from auramask_rt.runtime.defenses.fields import guides
from auramask_rt.runtime.faces.face import overlaps
from auramask_rt.runtime.models.sessions import onnxruntime

VALUES = np.arange(60, dtype=np.float32).reshape(3, 4, 5)


def computed(function, values):
    graph = Graph()
    result = function(graph.input("values", np.float32, values.shape)) + 0
    session = onnxruntime.InferenceSession(graph.model(result=result).SerializeToString())
    (array,) = session.run(None, {"values": np.float32(values)})
    assert array.shape == result.shape
    return array


@given(basic_indices(VALUES.shape, allow_newaxis=True).filter(lambda index: VALUES[index].size))
def test_indexing_is_numpys(index):
    np.testing.assert_array_equal(computed(lambda values: values[index], VALUES), VALUES[index], strict=True)


@given(st.integers(0, 99))
def test_the_runtimes_own_function_gives_the_same_overlaps_in_a_graph(seed):
    boxes = np.sort(np.random.default_rng(seed).uniform(0, 50, (6, 2, 2)), axis=1).reshape(6, 4)
    assert computed(lambda each: overlaps(each[:2], each), boxes) == pytest.approx(overlaps(boxes[:2], boxes), abs=1e-5)


def test_the_fields_definition_serves_a_graph(astronaut):
    grey = astronaut[80:176, 177:273, 1] / np.float32(255)
    texture = computed(lambda each: guides(ops, each)["texture"], grey)
    assert texture == pytest.approx(guides(np, grey)["texture"], abs=1e-4)


def test_calls_share_a_networks_weights_and_unused_work_is_left_out():
    inner = Graph()
    network = inner.model(doubled=inner.input("x", np.float32, (5,)) * np.full(5, 2.0))

    def thrice(values):
        for _ in range(3):
            (values,) = values.graph.call("double", network, [values], {"doubled": (5,)})
        return values

    graph = Graph()
    values = graph.input("values", np.float32, (5,))
    ops.exp(values + 7)
    model = graph.model(result=thrice(values))
    assert ([each.op_type for each in model.graph.node], len(model.graph.initializer)) == (["Mul"] * 3, 1)
    assert computed(thrice, VALUES[0, 0]).tolist() == [0, 8, 16, 24, 32]


def test_a_branch_on_a_tensor_is_refused_rather_than_always_taken():
    with pytest.raises(TypeError, match="no value"):
        bool(Graph().input("values", np.float32, (1,)) > 0)
