"""A face defense and its compositing as ONNX operators. A value for each face has the shape [faces, 1, 1]."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import onnx

from auramask_rt.export.graphs import ops
from auramask_rt.export.graphs.geometry import Points, sample
from auramask_rt.export.graphs.tensor import Tensor
from auramask_rt.runtime.defenses.face import NO_CHANGE, FaceDefense
from auramask_rt.runtime.defenses.keys import KEY_BYTES
from auramask_rt.runtime.faces.alignment import CROP_SIZE
from auramask_rt.runtime.faces.compositing import RESAMPLING_BLUR
from auramask_rt.runtime.models.metadata import OUTPUT_NAME, Metadata

CROP_MIDDLE = (CROP_SIZE - 1) / 2
SHARPENING_REACH = len(RESAMPLING_BLUR) // 2


@dataclass(frozen=True)
class Alignment:
    """Where each face's aligned crop lies in the frame."""

    centre: Points
    step: Points
    """The way in the frame from one of the crop's pixels to the next on its right."""

    def to_frame(self, places: Points) -> Points:
        """Take places in the crops to the frame."""
        return (places - CROP_MIDDLE) * self.step + self.centre

    def to_crop(self, places: Points) -> Points:
        """Take places in the frame to each crop."""
        inverse = self.step.inverse()
        return places * inverse - (self.centre * inverse - CROP_MIDDLE)


def network_fields(network: onnx.ModelProto, metadata: Metadata, crops: Tensor, keys: Tensor) -> Tensor:
    """Run a face defense on `crops` [faces, 3, side, side] with `keys` [faces, 64], and return its fields as planes.

    The fields are two shifts in crop pixels, a gain, and an offset if the defense has one.
    """
    if metadata.keyed:
        key_planes = ops.pad(keys[:, None, None], (0, CROP_SIZE - 1), (0, CROP_SIZE - KEY_BYTES))
        crops = ops.concatenate([crops, key_planes], axis=1)
    # The network's ends become floats, since TensorRT allows uint8 only at the very ends of a graph.
    network, defense = deepcopy(network), FaceDefense(metadata)
    (last,) = (each for each in network.graph.node if OUTPUT_NAME in each.output)
    last.attribute[0].i = onnx.TensorProto.FLOAT
    shapes = {OUTPUT_NAME: (len(crops), CROP_SIZE, CROP_SIZE, len(defense.field_steps))}
    (levels,) = crops.graph.call("defense", network, [crops.transpose(0, 2, 3, 1)], shapes)
    count = 4 if metadata.bounds["contrast"] or metadata.bounds["residual"] else 3
    return (ops.floor(levels.transpose(0, 3, 1, 2)[:, :count]) - NO_CHANGE) * defense.field_steps[:count, None, None]


def changed_pixels(frame: Tensor, places: Points, fields: Tensor, alignment: Alignment) -> Tensor:
    """Return the frame's levels at `places` [rows, columns] once all faces are changed, as [1, 3, rows, columns].

    Args:
        frame: planes of [1, 3, height, width].
    """
    across, down, *tones = fields.transpose(1, 0, 2, 3)
    shifts, count = Points(across, down) * alignment.step, fields.shape[1]
    fields = ops.stack([shifts.x, shifts.y, *tones], axis=1)
    sharpening = 2 * np.pad([[1.0]], SHARPENING_REACH) - RESAMPLING_BLUR * RESAMPLING_BLUR.T
    fields = fields.apply("Conv", np.tile(sharpening, (count, 1, 1, 1)), group=count, pads=[SHARPENING_REACH] * 4)
    across, down, gain, *offset = sample(fields, alignment.to_crop(places), padding="zeros").sum(0)
    pixels = ops.to_levels(sample(frame, (Points(across, down) + places)[None], "bicubic")) * (gain + 1)
    return ops.to_levels(pixels + offset[0] * 255 if offset else pixels)
