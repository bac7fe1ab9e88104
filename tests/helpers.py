import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from click.testing import CliRunner
from onnx import helper, numpy_helper

from auramask_rt.cli import main
from auramask_rt.export.faces import load_portraits, network_inputs
from auramask_rt.runtime.faces.alignment import FACE_TEMPLATE

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "runtime" / "samples"
FORMAT_1, FORMAT_2, RELEASE_0_3_0 = "bd7e864", "b4bc762", "2f97b8f"
TINY_ARCH = {"widths": [4, 4, 4], "convolutions": [1, 1, 1]}


def public_data(*parts):
    if not (folder := os.environ.get("AURART_TEST_DATA")):
        pytest.skip("AURART_TEST_DATA is not set")
    assert Path(folder, *parts).exists(), f"AURART_TEST_DATA has no {Path(*parts)}"
    return Path(folder, *parts)


def released_file(commit, path, folder):
    """A file as an earlier release stored it, from the repository's history."""
    shown = subprocess.run(["git", "show", f"{commit}:{path}"], cwd=ROOT, capture_output=True)
    if shown.returncode:
        pytest.skip(f"the history does not reach back to {commit}")
    (target := folder / f"{commit}-{Path(path).name}").write_bytes(shown.stdout)
    return target


def aurart(*arguments):
    """Run the command. An exception that would be a traceback fails the test."""
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def logged(run):
    """The values under each tag of a run's TensorBoard log."""
    from tensorboardX.proto.event_pb2 import Event  # the GPU tests run without the extra train

    content, series = next(run.glob("logs/events.*")).read_bytes(), {}
    while content:
        length = int.from_bytes(content[:8], "little")
        for value in Event.FromString(content[12 : 12 + length]).summary.value:
            series.setdefault(value.tag, []).append(value.simple_value)
        content = content[16 + length :]
    return series


def crops_for(metadata):
    """What a defense is shown of the two bundled faces."""
    return network_inputs(load_portraits(None), metadata)


def difference(first, second):
    return np.abs(np.asarray(first, int) - np.asarray(second, int))


def write_recogniser(path, seed=0, last="Identity"):
    """A small network with random weights, made of every operator that training supports."""
    random = np.random.default_rng(seed)
    nodes, constants = [], []

    def constant(*shape, low=-0.5, high=0.5):
        values = np.asarray(random.uniform(low, high, shape), np.float32)
        constants.append(numpy_helper.from_array(values, f"constant{len(constants)}"))
        return constants[-1].name

    def node(operator, *inputs, **attributes):
        nodes.append(helper.make_node(operator, inputs, [f"value{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    x = node("Div", node("Sub", "image", constant(1, 3, 1, 1, low=0.4)), constant(3, 1, 1, low=0.2))
    x = node(
        "PRelu", node("Conv", x, constant(4, 3, 3, 3), constant(4), strides=[2, 2], pads=[1] * 4), constant(4, 1, 1)
    )
    x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = node("BatchNormalization", x, constant(4), constant(4), constant(4), constant(4, low=0.1))
    y = node("Conv", x, constant(4, 1, 3, 3), group=4, pads=[1] * 4)
    y = node("Clip", y, constant(low=-0.3, high=-0.2), constant(low=0.4))
    x = node(
        "Concat", node("Relu", node("Add", x, y)), node("Mul", x, node("Sigmoid", node("GlobalAveragePool", y))), axis=1
    )
    x = node("Flatten", node("AveragePool", x, kernel_shape=[7, 7], strides=[7, 7], pads=[0, 0, 1, 1]))
    x = node(last, node("MatMul", node("Gemm", x, constant(32, 8 * 4 * 3), constant(32), transB=1), constant(32, 16)))
    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["N", 3, 112, 96])
    embedding = helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, ["N", 16])
    graph = helper.make_graph(nodes, "recogniser", [image], [embedding], constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    path.with_suffix(".json").write_text(json.dumps({"template": (FACE_TEMPLATE - [8, 0]).tolist()}))
    return path
