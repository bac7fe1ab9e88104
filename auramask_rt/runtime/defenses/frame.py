"""A frame defense, the paper's kind, turns a picture into a finished picture.

It is shown each face at the scale that it was trained on. What it does beyond its look is the change.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageOps

from auramask_rt.runtime.defenses.base import Change, Defense, FaceRequest, Network
from auramask_rt.runtime.faces.alignment import (
    CROP_SIZE,
    CROP_TEMPLATE,
    FACE_TEMPLATE,
    AlignedCrop,
    crop_face,
    fit_similarity,
    resample,
)
from auramask_rt.runtime.faces.compositing import add_change, soft_oval
from auramask_rt.runtime.looks import Look, load_look
from auramask_rt.runtime.models.metadata import Metadata

# The paper trains on FDF, which frames a face's box with about 35% more on each side. After the paper's resize to
# 256 px and crop to 224, that puts the eyes about this far apart.
PAPER_SIDE, PAPER_EYE_DISTANCE = 224, 52.0
# The point of `FACE_TEMPLATE` that lies in the middle of such a photo.
PORTRAIT_CENTRE = (55.9, 61.0)
# The change covers the head, with room for a recogniser's loose crop, and spares the neighbours.
HEAD_MARGIN = 1.3


def portrait_template(crop: tuple[int, int], eye_distance: float) -> np.ndarray:
    """Return the landmarks of a face in the middle of a `crop` (height, width), with its eyes so far apart."""
    scale = eye_distance / (FACE_TEMPLATE[1, 0] - FACE_TEMPLATE[0, 0])
    return (FACE_TEMPLATE - PORTRAIT_CENTRE) * scale + (np.array(crop[::-1]) - 1) / 2


class FrameDefense(Defense):
    """Its change is measured against a look, so it goes on after the look."""

    gives_whole_frames = True

    def __init__(self, metadata: Metadata) -> None:
        super().__init__(metadata)
        self._crop = metadata.crop
        self._imitated = load_look(metadata.look) if metadata.look else None
        self._template = portrait_template(self._crop, metadata.eye_distance or PAPER_EYE_DISTANCE)
        middle = self._template.mean(axis=0)
        to_head = fit_similarity(CROP_TEMPLATE, (self._template - middle) * HEAD_MARGIN + middle)
        head = resample(soft_oval(CROP_SIZE, CROP_SIZE), to_head, self._crop[::-1], cv2.BORDER_CONSTANT)
        self._mask = np.minimum(head, soft_oval(*self._crop, fade=0.12))[..., None]

    def crop(self, image: np.ndarray, landmarks: np.ndarray) -> AlignedCrop:
        return crop_face(image, landmarks, self._template, self._crop)

    def _decode(self, request: FaceRequest, crop: AlignedCrop, output: np.ndarray) -> np.ndarray:
        return self._beyond_the_look(crop.pixels, output) * self._mask * np.float32(request.strength)

    def render(
        self,
        network: Network,
        image: np.ndarray,
        changes: Sequence[Change],
        look: Look,
        base_image: np.ndarray | None = None,
    ) -> np.ndarray:
        output = look(image) if base_image is None else base_image
        for change in changes:
            levels = change.values
            if look.is_grey:
                levels = cv2.cvtColor(cv2.cvtColor(levels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
            add_change(output, levels, change.to_crop)
        return output

    def _beyond_the_look(self, crop: np.ndarray, output: np.ndarray) -> np.ndarray:
        """Without the network's overall tint, or its colour grade if that is no known look: they'd show as a patch."""
        change = output.astype(np.float32) - (self._imitated(crop) if self._imitated else crop)
        causes = np.ones((*self._crop, 1)) if self._imitated else np.dstack([crop, np.ones(self._crop)])
        samples = ((each * self._mask)[::2, ::2].reshape(-1, each.shape[2]) for each in (causes, change))
        return (change - causes @ np.linalg.lstsq(next(samples), next(samples))[0]).astype(np.float32)


def fitted(image: np.ndarray, metadata: Metadata) -> np.ndarray:
    """The middle of a whole picture, at the network's size."""
    return np.asarray(ImageOps.fit(Image.fromarray(image), metadata.crop[::-1]))
