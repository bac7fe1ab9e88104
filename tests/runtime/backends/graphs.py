"""Small graphs that are no defenses, each with a way to draw inputs and their right outputs."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from auramask_rt.runtime.models.graph_builder import GraphBuilder
from auramask_rt.runtime.models.graphs import compress_weights

FLOAT, UINT8 = TensorProto.FLOAT, TensorProto.UINT8
# Exact in FP16, so that compressing them changes nothing.
WEIGHTS = np.random.default_rng(0).integers(-64, 64, (48, 8)) / 64
PROPERTIES = {"purpose": "a test, with spaces", "numbers": '{"steps": [1, 2]}'}


def finished(node, inputs, outputs):
    """The model. `inputs` maps names to a type and a shape, and `outputs` to a value too."""
    for name, (value, dtype, _) in outputs.items():  # TensorRT takes uint8 only straight from a Cast
        node.nodes.append(helper.make_node("Cast", [value], [name], to=dtype))
    return node.model(
        [helper.make_tensor_value_info(name, *spec) for name, spec in inputs.items()],
        [helper.make_tensor_value_info(name, *spec) for name, (_, *spec) in outputs.items()],
    )


def batched_model():
    """Float tensors with a batch axis, and one input without."""
    node = GraphBuilder()
    embedding = node("MatMul", node("Flatten", "image"), WEIGHTS)
    gradient = node("Reshape", node("MatMul", node("Mul", "direction", "scale"), WEIGHTS.T), [-1, 3, 4, 4])
    inputs = {"image": (FLOAT, ["N", 3, 4, 4]), "direction": (FLOAT, ["N", 8]), "scale": (FLOAT, [8])}
    outputs = {"embedding": (embedding, FLOAT, ["N", 8]), "z_gradient": (gradient, FLOAT, ["N", 3, 4, 4])}
    model = finished(node, inputs, outputs)
    helper.set_model_props(model, PROPERTIES)
    return model


def write_batched(folder):
    onnx.save(compress_weights(batched_model()), folder / "batched.onnx")
    return folder / "batched.onnx"


def batched_case(count, seed=0):
    random = np.random.default_rng(seed)
    image, direction, scale = (random.random(shape, np.float32) for shape in [(count, 4, 4, 3), (count, 8), 8])
    image = image.transpose(0, 3, 1, 2)  # not contiguous
    gradient = (direction * scale @ WEIGHTS.T).reshape(count, 3, 4, 4)
    outputs = {"embedding": image.reshape(count, 48) @ WEIGHTS, "z_gradient": gradient}
    inputs = {"scale": scale, "direction": direction, "image": image}
    return inputs, {name: array.astype(np.float32) for name, array in outputs.items()}


def write_fixed(folder):
    """Two uint8 inputs and three outputs, all of fixed shapes."""
    node = GraphBuilder()
    image, key = (node("Cast", name, to=FLOAT) for name in ("image", "key"))
    outputs = {
        "protected": (node("Max", image, key), UINT8, [1, 5, 6, 3]),
        "boxes": (node("Reshape", image, [30, 3]), FLOAT, [30, 3]),
        "total": (node("ReduceSum", key, keepdims=0), FLOAT, []),
    }
    onnx.save(finished(node, {"image": (UINT8, [1, 5, 6, 3]), "key": (UINT8, [1, 3])}, outputs), folder / "fixed.onnx")
    return folder / "fixed.onnx"


def fixed_case(seed=0):
    random = np.random.default_rng(seed)
    image, key = (random.integers(0, 256, shape, np.uint8) for shape in [(1, 5, 6, 3), (1, 3)])
    boxes, total = image.reshape(30, 3).astype(np.float32), np.array(key.sum(), np.float32)
    return {"image": image, "key": key}, {"protected": np.maximum(image, key), "boxes": boxes, "total": total}


def assert_same(outputs, expected):
    assert outputs.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_allclose(outputs[name], array, atol=1e-4, strict=True)
