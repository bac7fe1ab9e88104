"""Gradients on any Keras backend. Keras has none of its own."""

from collections.abc import Callable

import keras

from auramask_rt.train.targets.onnx_operators import Tensor


def gradients(function: Callable[[list[Tensor]], Tensor], point: list[Tensor]) -> list[Tensor]:
    """Return the gradient of the scalar `function` for each tensor of `point`. No gradient flows through them."""
    if keras.backend.backend() == "jax":
        import jax

        return jax.lax.stop_gradient(jax.grad(function)(point))
    if keras.backend.backend() == "torch":
        import torch

        leaves = [each.detach().requires_grad_() for each in point]
        return list(torch.autograd.grad(function(leaves), leaves))
    import tensorflow as tf

    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(point)
        value = function(point)
    return [tf.stop_gradient(each) for each in tape.gradient(value, point)]


def compiled(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Trace a function of tensors once, on the backends that gain by it."""
    if keras.backend.backend() == "jax":
        import jax

        return jax.jit(function)
    if keras.backend.backend() == "torch":
        return function
    import tensorflow as tf

    return tf.function(function, autograph=False)
