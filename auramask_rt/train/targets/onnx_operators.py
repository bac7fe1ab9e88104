"""ONNX's operators in `keras.ops`.

A tensor of four axes is held with its second axis last, which every backend differentiates on a CPU.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from keras import ops

Tensor = Any
Attributes = dict[str, Any]
FROM_ONNX, TO_ONNX = (0, 2, 3, 1), (0, 3, 1, 2)


def _channels_last(operand: Tensor, rank: int) -> Tensor:
    """Lay out a constant so that it broadcasts against a channels-last tensor of `rank`."""
    if rank != 4 or not isinstance(operand, np.ndarray):
        return operand
    return operand.reshape((1,) * (4 - operand.ndim) + operand.shape).transpose(FROM_ONNX)


def _elementwise(function: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., Tensor]:
    def run(_: Attributes, left: Tensor, right: Tensor) -> Tensor:
        rank = max(len(left.shape), len(right.shape))
        return function(_channels_last(left, rank), _channels_last(right, rank))

    return run


def _pad(attributes: Attributes, x: Tensor, value: float = 0.0) -> Tensor:
    top, left, bottom, right = attributes.get("pads", [0] * 4)
    if not (top or left or bottom or right):
        return x
    return ops.pad(x, [(0, 0), (top, bottom), (left, right), (0, 0)], constant_values=value)


def _conv(attributes: Attributes, x: Tensor, kernel: Tensor, bias: np.ndarray | None = None) -> Tensor:
    """`kernel` is laid out as Keras has it."""
    strides = attributes.get("strides", (1, 1))
    dilation = attributes.get("dilations", (1, 1))
    height, width = kernel.shape[:2]
    # Where the backend's own padding is the same, it saves a copy in each direction.
    centred = ((height - 1) / 2, (width - 1) / 2) * 2
    if strides == dilation == (1, 1) and attributes.get("pads") == centred:
        padding = "same"
    else:
        padding, x = "valid", _pad(attributes, x)
    groups = attributes.get("group", 1)
    if groups == x.shape[-1] > 1:
        y = ops.depthwise_conv(
            x, ops.reshape(kernel, (height, width, groups, -1)), strides, padding, "channels_last", dilation
        )
    else:
        y = ops.conv(x, kernel, strides, padding, "channels_last", dilation)
    y = ops.cast(y, "float32")
    return y if bias is None else ops.add(y, bias)


def _prelu(x: Tensor, slope: Tensor) -> Tensor:
    # Written as one product, the backward pass is one product too.
    return x * ops.stop_gradient(ops.where(x > 0, np.float32(1), slope))


def _clip(attributes: Attributes, x: Tensor, low: Tensor = None, high: Tensor = None) -> Tensor:
    low = attributes.get("min", -np.inf) if low is None else float(low)
    high = attributes.get("max", np.inf) if high is None else float(high)
    return ops.relu6(x) if (low, high) == (0, 6) else ops.clip(x, low, high)


def _batch_norm(attributes: Attributes, x: Tensor, *constants: np.ndarray) -> Tensor:
    scale, bias, mean, variance = constants
    factor = scale / np.sqrt(variance + np.float32(attributes.get("epsilon", 1e-5)))
    return ops.add(ops.multiply(x, factor), bias - mean * factor)


def _max_pool(attributes: Attributes, x: Tensor) -> Tensor:
    padded = _pad(attributes, x, float(np.finfo(np.float32).min))
    return ops.max_pool(padded, attributes["kernel_shape"], attributes.get("strides", 1), "valid", "channels_last")


def _average_pool(attributes: Attributes, x: Tensor) -> Tensor:
    def pool(values: Tensor) -> Tensor:
        window, strides = attributes["kernel_shape"], attributes.get("strides", 1)
        return ops.average_pool(_pad(attributes, values), window, strides, "valid", "channels_last")

    return pool(x) if attributes.get("count_include_pad") else pool(x) / pool(ops.ones_like(x[:1, :, :, :1]))


def _concat(attributes: Attributes, *parts: Tensor) -> Tensor:
    axis = attributes["axis"]
    return ops.concatenate(parts, axis=TO_ONNX[axis] if len(parts[0].shape) == 4 else axis)


def _reshaped(x: Tensor, shape: list[int]) -> Tensor:
    """`shape` is ONNX's, for one picture."""
    x = ops.reshape(ops.transpose(x, TO_ONNX) if len(x.shape) == 4 else x, (-1, *shape))
    return ops.transpose(x, FROM_ONNX) if len(shape) == 3 else x


def _flatten(_: Attributes, x: Tensor, *__: np.ndarray) -> Tensor:
    return _reshaped(x, [int(np.prod(x.shape[1:]))])


def _reshape(_: Attributes, x: Tensor, shape: np.ndarray) -> Tensor:
    return _reshaped(x, list(np.empty(x.shape[1:], bool).reshape(shape[1:]).shape))


def _transpose(attributes: Attributes, x: Tensor) -> Tensor:
    order = attributes["perm"]
    return ops.transpose(x, [TO_ONNX[order[axis]] for axis in FROM_ONNX] if len(order) == 4 else order)


def _reduce_mean(attributes: Attributes, x: Tensor, axes: Any = None) -> Tensor:
    held = [TO_ONNX[axis] for axis in attributes.get("axes", axes)]
    mean = ops.mean(x, axis=held, keepdims=True)
    return mean if attributes.get("keepdims", 1) else _flatten({}, mean)


def _pad_with_zeros(_: Attributes, x: Tensor, pads: np.ndarray, *__: np.ndarray) -> Tensor:
    return ops.pad(x, pads.reshape(2, 4).T[list(FROM_ONNX)].tolist())


def _gemm(attributes: Attributes, x: Tensor, weight: np.ndarray, bias: np.ndarray | None = None) -> Tensor:
    y = ops.matmul(x, weight.T if attributes.get("transB") else weight) * attributes.get("alpha", 1.0)
    return y if bias is None else ops.add(y, bias * np.float32(attributes.get("beta", 1.0)))


OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": _elementwise(ops.add),
    "AveragePool": _average_pool,
    "BatchNormalization": _batch_norm,
    "Clip": _clip,
    "Concat": _concat,
    "Conv": _conv,
    "Div": _elementwise(ops.divide),
    "Flatten": _flatten,
    "Gemm": _gemm,
    "GlobalAveragePool": lambda _, x: ops.mean(x, axis=(1, 2), keepdims=True),
    "Identity": lambda _, x: x,
    "MatMul": _gemm,
    "MaxPool": _max_pool,
    "Mul": _elementwise(ops.multiply),
    "Neg": lambda _, x: -x,
    "PRelu": _elementwise(_prelu),
    "Pad": _pad_with_zeros,
    "ReduceMean": _reduce_mean,
    "Relu": lambda _, x: ops.relu(x),
    "Reshape": _reshape,
    "Sigmoid": lambda _, x: ops.sigmoid(x),
    "Squeeze": _flatten,
    "Sub": _elementwise(ops.subtract),
    "Transpose": _transpose,
}
