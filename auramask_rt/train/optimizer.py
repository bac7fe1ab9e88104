"""The optimizers that a recipe can name."""

from functools import partial

import keras
from keras import ops

from auramask_rt.train.targets.onnx_operators import Tensor


class ConvMuon(keras.optimizers.Muon):
    """Keras's Muon leaves everything but matrices to AdamW. This one treats a kernel as the matrix that it is."""

    def _should_use_adamw(self, variable: keras.Variable) -> bool:
        return variable.name != "kernel" or "head" in variable.path

    def zeropower_via_newtonschulz5(self, x: Tensor, steps: int) -> Tensor:
        matrix = ops.reshape(x, (-1, x.shape[-1]))
        return ops.reshape(super().lr_adjust(super().zeropower_via_newtonschulz5(matrix, steps)), x.shape)

    def lr_adjust(self, x: Tensor) -> Tensor:
        return x  # done above, where the matrix's shape is known


OPTIMIZERS = {"muon": partial(ConvMuon, momentum=0.9), "adamw": partial(keras.optimizers.AdamW, global_clipnorm=1.0)}
