"""Keras to ONNX, through tf2onnx."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import onnx
import tensorflow as tf
import tf2onnx

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.models.graph_builder import OPSET


def convert(function: Callable[[Any], dict[str, Any]], signature: tf.TensorSpec, source: Path) -> onnx.ModelProto:
    """The graph of `function`, with outputs named by their keys. tf2onnx goes on after errors: check the result."""
    if keras.backend.backend() != "tensorflow":
        raise AurartError(f"export needs KERAS_BACKEND=tensorflow, not {keras.backend.backend()}")
    logging.getLogger("tf2onnx").setLevel(logging.ERROR)
    try:
        model, _ = tf2onnx.convert.from_function(tf.function(function, autograph=False), [signature], opset=OPSET)
    except Exception as error:  # tracing and conversion raise many types
        raise AurartError(f"{source}: tf2onnx can't convert it ({str(error).splitlines()[0]})") from error
    return model
