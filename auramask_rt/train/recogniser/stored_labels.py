"""The quick way to teach the student: the teachers label each face once, and only the student sees it varied."""

import cv2
import numpy as np
from keras import ops

from auramask_rt.runtime.faces.alignment import CROP_SIZE, INNER_LEFT, INNER_SIZE, INNER_TOP
from auramask_rt.train.data.crops import FaceCrops
from auramask_rt.train.data.variation import SMALL_FACE_BLUR, draw_variation
from auramask_rt.train.loop import Batch, unprepared
from auramask_rt.train.targets.onnx_operators import Tensor

SMALL_SHARE = 0.06


class StoredLabels:
    """Draws batches of crops with their stored `labels`. On a CPU a step costs a sixth of one with live teachers."""

    figures = ("cosine",)
    prepare = staticmethod(unprepared)

    def __init__(self, crops: FaceCrops, labels: np.ndarray, batch_size: int) -> None:
        self._crops, self._labels, self._batch_size = crops, labels, batch_size

    def draw(self, random: np.random.Generator) -> Batch:
        """Draw one batch. Every face is as likely as any other, since its one label is all that it has to teach."""
        count, middle = self._batch_size, (CROP_SIZE - 1) / 2
        chosen = random.integers(len(self._labels), size=count)
        variation = draw_variation(count, random, morph_share=0, small=random.random(count) < SMALL_SHARE)
        images = np.empty((count, INNER_SIZE, INNER_SIZE, 3), np.float32)
        for at, crop in enumerate(self._crops.pixels[chosen]):
            to_crop = variation["motion"][at] + np.eye(2, 3)
            to_crop[:, 2] += middle + to_crop[:, :2] @ [INNER_LEFT - middle, INNER_TOP - middle]
            face = cv2.warpAffine(
                crop, to_crop, images.shape[1:3], None, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
            )
            amount = float(variation["sharpening"][at])
            face = cv2.addWeighted(face, 1 + amount, cv2.GaussianBlur(face, (0, 0), SMALL_FACE_BLUR), -amount, 0)
            curve = np.linspace(0, 1, 256, dtype=np.float32) ** variation["gamma"][at]
            images[at] = cv2.transform(cv2.LUT(face, curve), variation["colours"][at])
        return {"images": np.clip(images, 0, 1, out=images), "labels": self._labels[chosen]}

    def __call__(self, embeddings: Tensor, batch: dict[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        cosine = ops.mean(ops.sum(ops.normalize(ops.cast(embeddings, "float32")) * batch["labels"], axis=-1))
        return 1 - cosine, {"cosine": cosine}
