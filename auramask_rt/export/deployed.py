"""A Keras network in the form that is deployed: uint8 in and out, with scaling and rounding inside."""

from dataclasses import replace
from pathlib import Path

import cv2
import keras
import numpy as np
from keras import ops

from auramask_rt.export.faces import load_portraits, network_inputs
from auramask_rt.export.hints import PIXEL_RANGES, Hints
from auramask_rt.runtime.defenses import defense_for
from auramask_rt.runtime.defenses.face import NO_CHANGE, FaceDefense
from auramask_rt.runtime.defenses.frame import PAPER_EYE_DISTANCE, PAPER_SIDE
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.looks import LOOKS, load_look
from auramask_rt.runtime.models.metadata import Metadata
from auramask_rt.train.storage.keras_file import load_metadata, load_network
from auramask_rt.train.targets.onnx_operators import Tensor

# A look is imitated if the network comes this near to it, in dB, and nearer than to its own input.
IMITATION_PSNR = 20


class Deployed(keras.Model):
    """Wraps the Keras defense at `path`. `hints` describe one that `aurart train` did not make."""

    def __init__(self, path: Path, hints: Hints, policy: str = "float32") -> None:
        super().__init__(name="deployed", dtype="float32")
        self.source = path
        self.is_ours = (own := load_metadata(path)) is not None
        if own:
            hints.refuse_any(path)
        self.network = load_network(path, policy)
        self.metadata = own or self._describe(hints)
        self.defense = defense_for(self.metadata, path)
        self._low, high = PIXEL_RANGES[hints.pixel_range]
        self._level = (high - self._low) / 255
        self.built = True

    def _describe(self, hints: Hints) -> Metadata:
        shapes = [tuple(tensor.shape[1:]) for tensor in self.network.inputs]
        if len(shapes) != 1 or len(shapes[0]) != 3 or shapes[0][2] != 3:
            raise AurartError(f"{self.source}: must take one RGB picture of (height, width, 3), and takes {shapes}")
        height, width = (side or hints.size or PAPER_SIDE for side in shapes[0][:2])
        if hints.size and (height, width) != (hints.size, hints.size):
            raise AurartError(f"{self.source}: takes only {width}x{height} pictures, not a size of {hints.size}")
        try:
            result = keras.tree.flatten(self.network(keras.Input((height, width, 3))))[0].shape[1:]
        except ValueError as error:
            raise AurartError(f"{self.source}: does not run at {width}x{height}; give another size") from error
        if tuple(result) != (height, width, 3):
            raise AurartError(f"{self.source}: must give a picture like its input, {(height, width, 3)}, not {result}")
        eye_distance = hints.eye_distance or PAPER_EYE_DISTANCE * min(height, width) / PAPER_SIDE
        return Metadata("frame", hints.look, (height, width), eye_distance)

    def levels(self, images: Tensor) -> Tensor:
        """Return the output in 8-bit levels, before it is rounded and clipped."""
        scaled = ops.cast(images, "float32") * self._level + self._low
        # The authors' networks give the picture first, and then its mask.
        output = ops.cast(keras.tree.flatten(self.network(scaled, training=False))[0], "float32")
        if isinstance(self.defense, FaceDefense):
            return ops.multiply(output, 1 / self.defense.field_steps) + NO_CHANGE
        return (output - self._low) * (1 / self._level)

    def ready_to_cast(self, images: Tensor) -> Tensor:
        """Return the output as floats that a cast to uint8 rounds correctly."""
        # A cast to uint8 cuts the fraction off, so a half is added first.
        return ops.clip(self.levels(images) + 0.5, 0, 255)

    def call(self, images: Tensor) -> Tensor:
        return ops.cast(self.ready_to_cast(images), "uint8")

    def examined(self) -> Metadata:
        """Return the metadata. A foreign network is first tried on faces, to find the look that it imitates."""
        if self.is_ours:
            return self.metadata
        crops = network_inputs(load_portraits(None), self.metadata)
        levels = ops.convert_to_numpy(self.levels(crops))
        # Clipped flat, such an output would change nothing and so protect nothing.
        if np.mean(~(np.abs(levels - 128) < 192)) > 0.1 or levels.std() < 0.5:
            raise AurartError(
                f"{self.source}: gives levels from {levels.min():.0f} to {levels.max():.0f}, which is no picture. "
                f"Is its pixel range right? Choose from {', '.join(PIXEL_RANGES)}."
            )
        pictures = np.vstack(list(np.clip(levels, 0, 255).round().astype(np.uint8)))
        candidates = {None: crops} | {name: list(map(load_look(name), crops)) for name in LOOKS}
        nearness = {name: cv2.PSNR(pictures, np.vstack(list(each))) for name, each in candidates.items()}
        nearest = max(nearness, key=nearness.__getitem__)
        look = self.metadata.look or (nearest if nearness[nearest] >= IMITATION_PSNR else None)
        return replace(self.metadata, look=look)
