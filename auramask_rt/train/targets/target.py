"""A recogniser that is trained against."""

from collections.abc import Callable

import keras
import numpy as np
from keras import ops
from PIL import Image

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.recogniser import Recogniser, match_threshold, shared_mean, unit
from auramask_rt.train.targets.onnx_import import FrozenNetwork
from auramask_rt.train.targets.onnx_operators import Tensor
from auramask_rt.train.targets.views import read_views

CALIBRATION_FACES = 500


def differentiable(recogniser: Recogniser) -> Callable[[Tensor], Tensor]:
    """Rebuild the recogniser in `keras.ops`, and check that it gives what ONNX Runtime gives."""
    # FP16 has too little range for a network that was not trained in it.
    dtype = "bfloat16" if keras.config.dtype_policy().compute_dtype == "bfloat16" else "float32"

    def embed_with(frozen: FrozenNetwork) -> Callable[[Tensor], Tensor]:
        return lambda images: frozen(ops.flip(images, -1) if recogniser.takes_bgr else images)[0]

    exact = embed_with(FrozenNetwork(recogniser.path))
    width, height = recogniser.size
    crop = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    # On a GPU, each layer would be compiled and tuned for this one picture.
    with keras.device("cpu:0"):
        ours = ops.convert_to_numpy(exact(ops.convert_to_tensor(crop[None] / np.float32(255))))
    error = np.linalg.norm(unit(ours.ravel()) - recogniser.embed(crop))
    if not error < 0.02:
        raise AurartError(f"{recogniser.path}: can't train against it: in Keras its embedding is off by {error:.2g}")
    return exact if dtype == "float32" else embed_with(FrozenNetwork(recogniser.path, dtype))


class Target:
    """A recogniser that gradients pass through, with the threshold at which it matches two faces."""

    def __init__(self, recogniser: Recogniser) -> None:
        self.recogniser = recogniser
        self._network = differentiable(recogniser)
        self._mean = np.zeros(1, np.float32)
        self.threshold = recogniser.threshold or 0.0

    def calibrate(self, embeddings: np.ndarray) -> None:
        """Set the threshold on embeddings of different people, unless the recogniser has a published one."""
        if self.recogniser.threshold is None:
            self._mean = shared_mean(embeddings)
            self.threshold = match_threshold(unit(embeddings - self._mean), np.arange(len(embeddings)))

    def embed(self, crops: Tensor, views: Tensor) -> Tensor:
        """Return the unit embedding of each crop's view."""
        seen = read_views(crops, views, self.recogniser.size)
        return self.embed_inputs(ops.multiply(seen, self.recogniser.shown_columns[:, None]))

    def embed_whole(self, pictures: Tensor) -> Tensor:
        """Return the unit embeddings of square pictures that are resized whole, as in the paper."""
        side = pictures.shape[1]
        eye = Image.fromarray(np.eye(side, dtype=np.float32))
        columns, rows = (
            np.asarray(eye.resize((side, each), Image.Resampling.BILINEAR)) for each in self.recogniser.size
        )
        return self.embed_inputs(ops.einsum("xw,nywc->nyxc", columns, ops.einsum("yh,nhwc->nywc", rows, pictures)))

    def embed_inputs(self, images: Tensor) -> Tensor:
        """Return the unit embeddings of pictures that are aligned and sized for this recogniser already."""
        return ops.normalize(ops.subtract(ops.normalize(self._network(images)), self._mean))
