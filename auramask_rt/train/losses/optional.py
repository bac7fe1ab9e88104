"""Aesthetic losses that are costly, or need weights or another library, and so are made only when a recipe asks."""

import pkgutil
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from auramask_rt.evaluate.quality.iqa import IQA_METRICS, iqa_metric
from auramask_rt.evaluate.quality.perceptual import feature_network
from auramask_rt.runtime.errors import AurartError
from auramask_rt.train.losses.terms import ssim_loss
from auramask_rt.train.recipe import Aesthetics
from auramask_rt.train.targets.onnx_import import FrozenNetwork
from auramask_rt.train.targets.onnx_operators import TO_ONNX, Tensor

Loss = Callable[[Tensor, Tensor], Tensor]
"""From the references and the outputs."""

# Other weights than the reports' perceptual distance has, so that training can't flatter that.
PERCEPTUAL_REPO = "timm/resnet18.tv_in1k"


def extra_losses(aesthetics: Aesthetics) -> dict[str, Loss]:
    """Make those of the optional losses that `aesthetics` gives a weight."""
    losses = {path: _imported(path) for path in aesthetics.custom}
    losses |= {name: _from_pyiqa(name) for name in IQA_METRICS if getattr(aesthetics, name)}
    if aesthetics.perceptual:
        losses["perceptual"] = _perceptual()
    if aesthetics.ssim_rgb:
        losses["ssim_rgb"] = lambda *pictures: ssim_loss(*(ops.transpose(each, TO_ONNX) for each in pictures))
    return losses


def _imported(path: str) -> Loss:
    try:
        found = pkgutil.resolve_name(path)
        loss = found() if isinstance(found, type) and issubclass(found, keras.Loss) else found
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise AurartError(f"aesthetics.custom: can't make {path} ({error})") from error
    if not isinstance(loss, keras.Loss):
        raise AurartError(f"aesthetics.custom: {path} is not a keras.Loss")
    return lambda references, outputs: ops.mean(ops.cast(loss(references, outputs), "float32"))


def _perceptual() -> Loss:
    network = FrozenNetwork(feature_network(PERCEPTUAL_REPO))

    def directions(images: Tensor) -> list[Tensor]:
        # The small constant keeps a gradient where a place has no feature at all.
        return [each * ops.rsqrt(ops.sum(each * each, axis=-1, keepdims=True) + 1e-10) for each in network(images)]

    def loss(references: Tensor, outputs: Tensor) -> Tensor:
        pairs = list(zip(directions(references), directions(outputs), strict=True))
        return sum(ops.mean(ops.sum((first - second) ** 2, axis=-1)) for first, second in pairs) / len(pairs)

    return loss


def _from_pyiqa(name: str) -> Loss:
    metric = iqa_metric(name, as_loss=True)
    import torch

    def in_torch(references: Any, outputs: Any) -> Any:
        score = metric(outputs.permute(TO_ONNX), references.permute(TO_ONNX)).mean()
        return score if metric.lower_better else 1 - score

    if keras.backend.backend() == "torch":
        return in_torch

    def value_and_slope(references: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        variable = torch.tensor(np.asarray(outputs), requires_grad=True)
        value = in_torch(torch.tensor(np.asarray(references)), variable)
        return value.detach().cpu().numpy(), torch.autograd.grad(value, variable)[0].numpy()

    def loss(references: Tensor, outputs: Tensor) -> Tensor:
        fixed = ops.stop_gradient(outputs)
        value, slope = _on_the_host(value_and_slope, references, fixed)
        # Equal to `value`, and with torch's gradient.
        return value + ops.sum(slope * (outputs - fixed))

    return loss


def _on_the_host(function: Callable[..., Any], references: Tensor, outputs: Tensor) -> tuple[Tensor, Tensor]:
    if keras.backend.backend() == "jax":
        import jax

        shapes = jax.ShapeDtypeStruct((), "float32"), jax.ShapeDtypeStruct(outputs.shape, "float32")
        return jax.pure_callback(function, shapes, references, outputs)
    import tensorflow as tf

    value, slope = tf.numpy_function(function, [references, outputs], [tf.float32] * 2)
    return tf.ensure_shape(value, ()), tf.ensure_shape(slope, outputs.shape)
