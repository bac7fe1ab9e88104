"""A recogniser that is trained against."""

import numpy as np
from keras import ops

from auramask_rt.evaluate.recogniser import Recogniser, match_threshold, shared_mean, unit
from auramask_rt.runtime.errors import AurartError
from auramask_rt.train.checkpoint import RunFolder
from auramask_rt.train.imaging import gaussian_rows
from auramask_rt.train.onnx_import import FrozenNetwork, Tensor
from auramask_rt.train.portraits import Portraits

CALIBRATION_FACES = 2000


def differentiable(recogniser: Recogniser) -> FrozenNetwork:
    """The recogniser in `keras.ops`, once it has given what ONNX Runtime gives."""
    network = FrozenNetwork(recogniser.path)
    width, height = recogniser.size
    crop = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    ours = ops.convert_to_numpy(network(ops.convert_to_tensor(crop[None] / np.float32(255))))
    # Loose enough for a GPU's reduced-precision products.
    error = np.linalg.norm(unit(ours.ravel()) - recogniser.embed(crop))
    if not error < 0.02:
        raise AurartError(f"{recogniser.path}: can't train against it: in Keras its embedding is off by {error:.2g}")
    return network


class Target:
    def __init__(self, recogniser: Recogniser, network: FrozenNetwork, portraits: Portraits, run: RunFolder) -> None:
        self.recogniser = recogniser
        self._network = network

        def embed_all() -> np.ndarray:
            crops = (recogniser.crop(*face) for face in portraits.each(f"Embedding with {recogniser.name}"))
            # With its mirror image, an embedding says more about the person and less about the photo.
            return np.array([unit(recogniser.embed(crop) + recogniser.embed(crop[:, ::-1])) for crop in crops])

        embeddings = run.cached("embeddings", [recogniser.path, *portraits.paths], embed_all)
        self._mean = shared_mean(embeddings)
        self.identities = unit(embeddings - self._mean)
        sample = self.identities[:CALIBRATION_FACES]
        self.threshold = match_threshold(sample, np.arange(len(sample)))

    def draw_view(
        self, landmarks: np.ndarray, crop_side: int, blur: float, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Row and column matrices that cut this recogniser's input from a crop, as loosely as a detector would."""
        template = self.recogniser.template
        scale = np.sqrt(landmarks.var(axis=0).sum() / template.var(axis=0).sum()) * random.normal(1, 0.02)
        shift = landmarks.mean(axis=0) - scale * template.mean(axis=0) + random.normal(0, 1, 2)
        # From soft, as after resizing, to sharp enough to undo the two resamplings that only training's crops meet.
        sharpness = random.uniform(-0.2, 0.9)

        def reader(side: int, offset: float) -> np.ndarray:
            centres = np.arange(side) * scale + offset
            fine, coarse = (gaussian_rows(centres, crop_side, np.hypot(sigma, blur)) for sigma in (0.5, 1))
            return fine + sharpness * (fine - coarse)

        width, height = self.recogniser.size
        return reader(height, shift[1]), reader(width, shift[0])

    def embed(self, crops: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        views = ops.einsum("nxw,nywc->nyxc", columns, ops.einsum("nyh,nhwc->nywc", rows, crops))
        return ops.normalize(ops.subtract(ops.normalize(self._network(views)), self._mean))
