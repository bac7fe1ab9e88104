"""A recogniser that is trained against."""

from collections.abc import Callable

import numpy as np
from keras import ops
from PIL import Image

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.recogniser import Recogniser, match_threshold, shared_mean, unit
from auramask_rt.train.data.portraits import Portraits
from auramask_rt.train.networks.imaging import gaussian_rows
from auramask_rt.train.storage.checkpoint import RunFolder
from auramask_rt.train.targets.onnx_import import FrozenNetwork
from auramask_rt.train.targets.onnx_operators import Tensor

CALIBRATION_FACES = 2000


def differentiable(recogniser: Recogniser) -> Callable[[Tensor], Tensor]:
    """The recogniser in `keras.ops`, once it has given what ONNX Runtime gives."""
    frozen = FrozenNetwork(recogniser.path)

    def network(images: Tensor) -> Tensor:
        return frozen(ops.flip(images, -1) if recogniser.takes_bgr else images)[0]

    width, height = recogniser.size
    crop = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    ours = ops.convert_to_numpy(network(ops.convert_to_tensor(crop[None] / np.float32(255))))
    # Loose enough for a GPU's reduced-precision products.
    error = np.linalg.norm(unit(ours.ravel()) - recogniser.embed(crop))
    if not error < 0.02:
        raise AurartError(f"{recogniser.path}: can't train against it: in Keras its embedding is off by {error:.2g}")
    return network


class Target:
    def __init__(self, recogniser: Recogniser) -> None:
        self.recogniser = recogniser
        self._network = differentiable(recogniser)
        self._mean = np.zeros(1, np.float32)
        self.threshold = recogniser.threshold or 0.0

    def calibrate(self, embeddings: np.ndarray) -> None:
        """On photos of different people. A recogniser with a published threshold is used as it was published."""
        if self.recogniser.threshold is None:
            self._mean = shared_mean(embeddings)
            sample = unit(embeddings[:CALIBRATION_FACES] - self._mean)
            self.threshold = match_threshold(sample, np.arange(len(sample)))

    def identities(self, portraits: Portraits, run: RunFolder) -> np.ndarray:
        recogniser = self.recogniser

        def embed(photo: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
            crop = recogniser.crop(photo, landmarks)
            # With its mirror image, an embedding says more about the person and less about the photo.
            return unit(recogniser.embed(crop) + recogniser.embed(crop[:, ::-1]))

        sources = [recogniser.path, *portraits.paths]
        embeddings = run.cached(
            "embeddings", sources, lambda: portraits.map(embed, f"Embedding with {recogniser.name}")
        )
        self.calibrate(embeddings)
        return unit(embeddings - self._mean)

    def whole_view(self, side: int) -> tuple[np.ndarray, ...]:
        """Row and column matrices that resize a whole square picture to this recogniser's input."""
        eye = Image.fromarray(np.eye(side, dtype=np.float32))
        return tuple(
            np.asarray(eye.resize((side, each), Image.Resampling.BILINEAR)) for each in self.recogniser.size[::-1]
        )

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
        return reader(height, shift[1]), reader(width, shift[0]) * self.recogniser.shown_columns[:, None]

    def embed(self, crops: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        views = ops.einsum("nxw,nywc->nyxc", columns, ops.einsum("nyh,nhwc->nywc", rows, crops))
        return ops.normalize(ops.subtract(ops.normalize(self._network(views)), self._mean))
