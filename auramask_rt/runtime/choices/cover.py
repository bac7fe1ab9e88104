"""The cover that hides a head. It is one flat colour, so it holds nothing of what lies under it."""

from collections.abc import Iterable

import cv2
import numpy as np

from auramask_rt.runtime.faces.face import Face

COVER_COLOUR = (122, 122, 122)
# The oval's reach across and along the face, and how far it is raised to take in the hair, as shares of the face's box.
ACROSS, ALONG, RAISED = 0.8, 0.88, 0.12
MARGIN_PIXELS, FRACTION_BITS = 2, 4
ANGLES = np.linspace(0, 2 * np.pi, 180, endpoint=False)


def draw_covers(image: np.ndarray, faces: Iterable[Face]) -> np.ndarray:
    """Draw an opaque oval over each face's head, and over the whole of its box, in place. Return `image`."""
    for face in faces:
        width, height = face.box[2:] - face.box[:2]
        sine, cosine = np.sin(np.radians(face.roll)), np.cos(np.radians(face.roll))
        # The box is upright whatever the face's angle.
        across, along = (np.hypot(*sides) for sides in np.multiply([width, height], [[cosine, sine], [sine, cosine]]))
        oval = np.column_stack([ACROSS * across * np.cos(ANGLES), along * (ALONG * np.sin(ANGLES) - RAISED)])
        corners = np.multiply([[-1, -1], [1, -1], [1, 1], [-1, 1]], [width / 2, height / 2])
        points = np.vstack([oval @ [[cosine, -sine], [sine, cosine]], corners])
        points *= 1 + MARGIN_PIXELS / np.linalg.norm(points, axis=1, keepdims=True)
        outline = cv2.convexHull(np.round((points + face.centre) * 2**FRACTION_BITS).astype(np.int32))
        cv2.fillPoly(image, [outline], COVER_COLOUR, cv2.LINE_AA, FRACTION_BITS)
    return image
