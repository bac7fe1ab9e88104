"""A face defense sees an aligned crop, and gives fields that move and shade the picture's own pixels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from auramask_rt.runtime.defenses.base import Change, Defense, FaceRequest, Network
from auramask_rt.runtime.faces.alignment import CROP_TEMPLATE, AlignedCrop, crop_face, footprint, scale_of, shifted
from auramask_rt.runtime.faces.compositing import add_difference, apply_fields, without_margins
from auramask_rt.runtime.looks import Look
from auramask_rt.runtime.models.metadata import Metadata

NO_CHANGE = 128
BOUNDS = ("warp", "shade", "contrast", "residual")


def small_face_boost(scale: Any, metadata: Metadata) -> Any:
    """Say how much more change a face needs whose crop enlarges it by `scale`, a number or a tensor.

    Under about 65 px a face loses the finer part of its change.
    """
    return np.minimum(np.maximum(1 + (scale - 1.2) / 4, 1), metadata.small_face_boost)


class FaceDefense(Defense):
    """Its change goes on before the look, so that one change serves every look."""

    takes_steps = True

    def __init__(self, metadata: Metadata) -> None:
        super().__init__(metadata)
        if set(metadata.bounds) != set(BOUNDS):
            raise ValueError(f"its bounds are not {', '.join(BOUNDS)}")
        warp, shade, contrast, residual = (metadata.bounds[name] for name in BOUNDS)
        # The contrast field multiplies a face's detail, which stays within half the range of brightness.
        self.field_steps = np.maximum([warp, warp, shade, residual + contrast / 2], 1e-6).astype(np.float32) / 127
        """What one level of each of the network's four outputs is worth."""

    @property
    def output_shape(self) -> tuple[int, ...]:
        return (*self.metadata.crop, len(self.field_steps))

    def crop(self, image: np.ndarray, landmarks: np.ndarray) -> AlignedCrop:
        return crop_face(image, landmarks, CROP_TEMPLATE, self.metadata.crop)

    def _decode(self, request: FaceRequest, crop: AlignedCrop, output: np.ndarray) -> np.ndarray:
        boost = small_face_boost(scale_of(crop.matrix), self.metadata) * self.metadata.network_strength
        fields = (output.astype(np.float32) - NO_CHANGE) * (self.field_steps * np.float32(boost))
        return (request.fit(crop, fields) if request.fit else fields) * np.float32(request.strength)

    def render(
        self,
        network: Network,
        image: np.ndarray,
        changes: Sequence[Change],
        look: Look,
        base_image: np.ndarray | None = None,
    ) -> np.ndarray:
        output = look(image) if base_image is None else base_image
        if not changes:
            return output
        # Only the part of the picture that holds the faces is copied, changed, and given the look again.
        trimmed = [without_margins(each.values, each.to_crop) for each in changes]
        boxes = np.array([footprint(to_crop, fields.shape[1::-1], image.shape) for fields, to_crop in trimmed])
        (left, top), (right, bottom) = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
        part = np.s_[top:bottom, left:right]
        changed = image[part].copy()
        for fields, to_crop in trimmed:
            apply_fields(changed, fields, shifted(to_crop, (left, top)))
        if base_image is None:
            look.part(changed, image.shape[:2], (left, top), out=output[part])
        else:
            # As a difference, so that the faces which are changed there already stay so.
            before, after = (look.part(each, image.shape[:2], (left, top)) for each in (image[part], changed))
            output[part] = add_difference(output[part], before, after)
        return output
