"""A fused defense takes a whole frame, and does the network, the compositing and the look in one graph.

The faces travel as pixels in further rows under the frame. So a frame crosses to a GPU as one tensor, and every
backend runs it like any other defense.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from auramask_rt.runtime.defenses.base import Change, Defense, FaceRequest, Network
from auramask_rt.runtime.defenses.face import small_face_boost
from auramask_rt.runtime.defenses.keys import KEY_BYTES
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.alignment import CROP_SIZE, CROP_TEMPLATE, fit_similarity, scale_of, shrink_of, transform
from auramask_rt.runtime.faces.compositing import add_difference
from auramask_rt.runtime.looks import SKIN, Look, load_look
from auramask_rt.runtime.models.metadata import Metadata

# Each pixel holds one number, in 24 bits, the low byte first.
ZERO, STEPS = 1 << 23, 1024
MAX_SIDE = 4096
# After the frame come this many pixels for the look's switch, and then this many for each face.
SWITCH_PIXELS, FACE_PIXELS = 1, 6 + KEY_BYTES
# Where each of a face's numbers lies. The crop's centre and its reach to the right are in the frame's pixels.
CENTRE, REACH, SPREAD, STRENGTH, KEY = slice(0, 2), slice(2, 4), slice(4, 5), slice(5, 6), slice(6, FACE_PIXELS)
HALF_CROP = CROP_SIZE / 2


class FusedDefense(Defense):
    """It serves one look and one size of frame, and runs the network alone, with no gradient steps."""

    def __init__(self, metadata: Metadata) -> None:
        super().__init__(metadata)
        self._strength = _look_boost(load_look(metadata.look)) if metadata.look_first else metadata.network_strength

    @property
    def input_shape(self) -> tuple[int, ...]:
        height, width = self.metadata.crop
        return height + -(-(SWITCH_PIXELS + FACE_PIXELS * self.metadata.max_faces) // width), width, 3

    def check_look(self, look: Look) -> None:
        if (look.name, look.strength) != (self.metadata.look, 1):
            raise AurartError(f"is fused with the look {self.metadata.look}, and has no other")

    def network_input(self, picture: np.ndarray, key: np.ndarray) -> np.ndarray:
        """Pack a frame with one strong face over its middle, so that more than the look shows in the output."""
        height, width = self.metadata.crop
        landmarks = (CROP_TEMPLATE / CROP_SIZE - 0.5) * 0.7 * max(height, width) + [width / 2, height / 2]
        return self._packed(picture, self._changes([FaceRequest(landmarks, key, strength=3)]), look=True)

    def plan(self, network: Network, image: np.ndarray, requests: Sequence[FaceRequest]) -> list[Change]:
        return self._changes(requests)

    def render(
        self,
        network: Network,
        image: np.ndarray,
        changes: Sequence[Change],
        look: Look,
        base_image: np.ndarray | None = None,
    ) -> np.ndarray:
        """More faces than the graph holds take further passes, of which only one applies the look."""
        if image.shape[:2] != self.metadata.crop:
            sizes = (*self.metadata.crop, *image.shape)
            raise AurartError("this defense is fused for frames of {1}x{0}, not {3}x{2}".format(*sizes))
        if base_image is not None:
            # As a difference, so that these faces too are changed before the look.
            before, after = (self.render(network, image, each, look) for each in ([], changes))
            return add_difference(base_image, before, after)
        frame, starts = image, range(0, max(len(changes), 1), self.metadata.max_faces)
        with_look = starts[0 if self.metadata.look_first else -1]
        for start in starts:
            frame = network(self._packed(frame, changes[start:], look=start == with_look)[None])[0]
        return frame

    def _changes(self, requests: Sequence[FaceRequest]) -> list[Change]:
        changes = []
        for request in requests:
            to_crop, numbers = fit_similarity(request.landmarks, CROP_TEMPLATE), np.empty(FACE_PIXELS)
            to_frame = cv2.invertAffineTransform(to_crop)
            numbers[CENTRE], numbers[REACH] = (
                transform(np.full(2, HALF_CROP - 0.5), to_frame),
                to_frame[:, 0] * HALF_CROP,
            )
            numbers[SPREAD], numbers[KEY] = shrink_of(to_crop) > 1, request.key
            numbers[STRENGTH] = request.strength * small_face_boost(scale_of(to_crop), self.metadata) * self._strength
            changes.append(Change(to_crop, numbers))
        return changes

    def _packed(self, frame: np.ndarray, changes: Sequence[Change], *, look: bool) -> np.ndarray:
        numbers = np.zeros((self.metadata.max_faces, FACE_PIXELS))
        numbers[:, REACH] = HALF_CROP, 0
        for row, change in zip(numbers, changes, strict=False):
            row[:] = change.values
        values = (np.concatenate([[look] * SWITCH_PIXELS, numbers.ravel()]) * STEPS + ZERO).round().astype("<u4")
        inputs = np.empty(self.input_shape, np.uint8)
        inputs[: len(frame)], inputs[len(frame) :] = frame, 0
        inputs[len(frame) :].reshape(-1, 3)[: len(values)] = values.view(np.uint8).reshape(-1, 4)[:, :3]
        return inputs


def _look_boost(look: Look) -> float:
    """A change that goes on after a harsh colour look has to be stronger. The files' fingerprints depend on this."""
    ramp = np.tile((np.linspace(0.25, 1, 64)[:, None] * SKIN).astype(np.uint8), (64, 1, 1))
    after, before = (
        cv2.cvtColor(each, cv2.COLOR_RGB2GRAY).std() for each in (look.part(ramp, (192, 192), (64, 64)), ramp)
    )
    return 1.0 if look.is_grey else float(np.clip(1 + 0.35 * (after / before - 1.1), 1, 1.16))
