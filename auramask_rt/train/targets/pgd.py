"""The baseline that Fawkes and LowKey build on: projected gradient descent on each photo's own pixels."""

from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
from keras import ops

from auramask_rt.evaluate.verification.methods import Method
from auramask_rt.runtime.defenses.keys import key_source
from auramask_rt.runtime.errors import NoFaceError
from auramask_rt.runtime.faces.alignment import CROP_SIZE, CROP_TEMPLATE, crop_face, transform
from auramask_rt.runtime.faces.compositing import add_change, soft_oval
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.recogniser import Recogniser
from auramask_rt.train.targets.gradients import compiled, gradients
from auramask_rt.train.targets.onnx_operators import Tensor
from auramask_rt.train.targets.target import Target
from auramask_rt.train.targets.views import draw_views

LEVELS, STEPS = 8, 20


def pgd_method(recognisers: Sequence[Recogniser], detector: Detector, *, seed: int | None = None) -> Method:
    """No pixel of the aligned crop moves by more than `LEVELS`. The targets see it loosely aligned, as in training."""
    targets = [Target(each) for each in recognisers]
    limit = LEVELS / 255 * soft_oval(CROP_SIZE, CROP_SIZE)[..., None]

    @compiled
    def slope(crop: Tensor, identities: list[Tensor], views: list[Tensor]) -> Tensor:
        def similarity(point: list[Tensor]) -> Tensor:
            seen = zip(targets, identities, views, strict=True)
            return sum(ops.sum(target.embed(point[0], view) * identity) for target, identity, view in seen)

        return gradients(similarity, [crop])[0]

    def change_for(crop: np.ndarray, landmarks: np.ndarray, random: np.random.Generator) -> np.ndarray:
        identities = [each.recogniser.embed(each.recogniser.crop(crop, landmarks)) for each in targets]
        clean = crop / np.float32(255)
        change = limit * random.uniform(-1, 1, crop.shape).astype(np.float32)
        for _ in range(STEPS):
            views = [draw_views(landmarks, each.recogniser.template, np.zeros(1), random) for each in targets]
            inputs = keras.tree.map_structure(ops.convert_to_tensor, [(clean + change)[None], identities, views])
            change -= 4 / STEPS * limit * np.sign(ops.convert_to_numpy(slope(*inputs))[0])
            change = np.clip(change, np.maximum(-limit, -clean), np.minimum(limit, 1 - clean))
        return change * 255

    def treat(_: Path, image: np.ndarray) -> np.ndarray:
        if not (faces := detector(image)):
            raise NoFaceError("no face found")
        output, random = image.copy(), key_source(seed, image)
        for face in faces:
            crop = crop_face(image, face.landmarks, CROP_TEMPLATE, (CROP_SIZE, CROP_SIZE))
            add_change(output, change_for(crop.pixels, transform(face.landmarks, crop.matrix), random), crop.matrix)
        return output

    return Method("PGD", treat, targets={each.sha256: each.name for each in recognisers})
