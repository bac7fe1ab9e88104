"""A fused defense takes a whole frame, and does the look, the network and the compositing in one graph.

The faces travel as pixels in further rows under the frame. So a frame crosses to a GPU as one tensor, and every
backend runs it like any other defense.
"""

from collections.abc import Callable

import cv2
import numpy as np

from auramask_rt.runtime.defenses.face import boost
from auramask_rt.runtime.defenses.keys import KeyedFaces
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.alignment import CROP_SIZE, CROP_TEMPLATE, fit_similarity, shrink_of, transform
from auramask_rt.runtime.looks import load_look
from auramask_rt.runtime.models.metadata import FACE_PIXELS, SWITCH_PIXELS, Metadata

# Each pixel holds one number, in 24 bits, the low byte first.
ZERO, STEPS = 1 << 23, 1024
MAX_SIDE = 4096
# Where each of a face's numbers lies. The crop's centre and its reach to the right are in the frame's pixels.
CENTRE, REACH, SPREAD, STRENGTH, KEY = slice(0, 2), slice(2, 4), slice(4, 5), slice(5, 6), slice(6, FACE_PIXELS)
HALF_CROP = CROP_SIZE / 2


def packed(
    metadata: Metadata,
    frame: np.ndarray,
    faces: KeyedFaces,
    strength: float,
    *,
    look: bool = True,
) -> np.ndarray:
    """The input for a frame."""
    numbers = np.zeros((metadata.max_faces, FACE_PIXELS))
    numbers[:, REACH] = HALF_CROP, 0
    for row, (landmarks, key) in zip(numbers, faces, strict=False):
        to_crop = fit_similarity(landmarks, CROP_TEMPLATE)
        to_frame, is_large = cv2.invertAffineTransform(to_crop), shrink_of(to_crop) > 1
        row[CENTRE], row[REACH] = transform(np.full(2, HALF_CROP - 0.5), to_frame), to_frame[:, 0] * HALF_CROP
        row[SPREAD], row[STRENGTH], row[KEY] = is_large, strength * boost(to_crop, load_look(metadata.look)), key
    values = (np.concatenate([[look] * SWITCH_PIXELS, numbers.ravel()]) * STEPS + ZERO).round().astype("<u4")
    inputs = np.empty(metadata.input_shape, np.uint8)
    inputs[: len(frame)], inputs[len(frame) :] = frame, 0
    inputs[len(frame) :].reshape(-1, 3)[: len(values)] = values.view(np.uint8).reshape(-1, 4)[:, :3]
    return inputs[None]


def cover_fused(
    run: Callable[[np.ndarray], np.ndarray],
    metadata: Metadata,
    frame: np.ndarray,
    faces: KeyedFaces,
    strength: float,
    begun: np.ndarray | None = None,
) -> np.ndarray:
    """More faces than the graph holds take further passes, which leave the look as it is."""
    if frame.shape[:2] != metadata.crop:
        raise AurartError(
            "this defense is fused for frames of {1}x{0}, not {3}x{2}".format(*metadata.crop, *frame.shape)
        )
    frame = frame if begun is None else begun
    for start in range(0, max(len(faces), 1), metadata.max_faces):
        frame = run(packed(metadata, frame, faces[start:], strength, look=begun is None and not start))[0]
    return frame
