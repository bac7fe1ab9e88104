"""A defense as ONNX and as a TensorRT engine."""

from pathlib import Path

import numpy as np
import onnx
import tensorflow as tf

from auramask_rt.export.convert import convert
from auramask_rt.runtime.backends.agreement import FP16_TOLERANCE, FP32_TOLERANCE, probe_crops, relative_error
from auramask_rt.runtime.backends.base import CHANGE_SHAPE, CROP_SHAPE
from auramask_rt.runtime.backends.onnx_runtime import OnnxRuntimeBackend
from auramask_rt.runtime.description import INPUT_NAME, METADATA_KEY, OUTPUT_NAME
from auramask_rt.runtime.engine import build_engine, half_precision
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.files import atomic_path
from auramask_rt.train.keras_file import load_defense


def export_onnx(source: Path, output: Path) -> float:
    """Write the `.keras` defense as ONNX and return its error against Keras. A file that disagrees is not kept."""
    network, description = load_defense(source)

    def run(crops: tf.Tensor) -> dict[str, tf.Tensor]:
        return {OUTPUT_NAME: network(tf.cast(crops, tf.float32) / 255, training=False)}

    model = convert(run, tf.TensorSpec((None, *CROP_SHAPE), tf.uint8, INPUT_NAME), source)
    for tensor, shape in [(model.graph.input[0], CROP_SHAPE), (model.graph.output[0], CHANGE_SHAPE)]:
        tensor.type.CopyFrom(onnx.helper.make_tensor_type_proto(tensor.type.tensor_type.elem_type, ["batch", *shape]))
    onnx.helper.set_model_props(model, {METADATA_KEY: description.to_json()})
    with atomic_path(output) as partial:
        onnx.save(model, partial)
        return _check(partial, run(probe_crops())[OUTPUT_NAME].numpy(), FP32_TOLERANCE, output)


def export_engine(source: Path, output: Path) -> float:
    """Write an FP16 engine for the ONNX defense, and return the error of its FP16 graph, run by ONNX Runtime."""
    with atomic_path(output) as partial:
        onnx.save(half_precision(source), partial)
        error = _check(partial, OnnxRuntimeBackend(source)(probe_crops()), FP16_TOLERANCE, output)
        partial.write_bytes(build_engine(source))
    return error


def _check(path: Path, expected: np.ndarray, tolerance: float, output: Path) -> float:
    try:
        error = relative_error(OnnxRuntimeBackend(path)(probe_crops()), expected)
    except AurartError as fault:
        raise AurartError(f"{output}: not written, since its graph does not run: {fault}") from fault
    if not error <= tolerance:
        raise AurartError(
            f"{output}: not written, since its output is off by {error:.2%} (the limit is {tolerance:.1%})"
        )
    return error
