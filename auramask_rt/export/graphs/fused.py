"""What `Protector.render` does with no gradient steps, as one ONNX graph for frames of one size."""

import numpy as np
import onnx

from auramask_rt.export.graphs import ops
from auramask_rt.export.graphs.faces import Alignment, changed_pixels, network_fields
from auramask_rt.export.graphs.geometry import Points, sample_each
from auramask_rt.export.graphs.looks import apply_look, as_picture
from auramask_rt.export.graphs.tensor import Graph, Tensor
from auramask_rt.runtime.defenses import fused
from auramask_rt.runtime.defenses.fused import FACE_PIXELS, SWITCH_PIXELS, FusedDefense
from auramask_rt.runtime.faces.alignment import CROP_SIZE
from auramask_rt.runtime.looks import load_look
from auramask_rt.runtime.models.metadata import INPUT_NAME, OUTPUT_NAME, Metadata

# A large face's crop pixel is the mean of this many samples across and down.
TAPS = 3


def fused_graph(network: onnx.ModelProto, metadata: Metadata) -> onnx.ModelProto:
    """Build the fused graph that `metadata` describes, around a face defense's `network`."""
    graph, (height, width) = Graph(), metadata.crop
    levels = graph.input(INPUT_NAME, np.uint8, (1, *FusedDefense(metadata).input_shape)).astype(np.float32)
    frame = levels[:, :height].transpose(0, 3, 1, 2)
    numbers = ((levels[:, height:].reshape(-1, 3) * [1, 1 << 8, 1 << 16]).sum(1) - fused.ZERO) / fused.STEPS
    switch = numbers[:SWITCH_PIXELS]
    faces = numbers[SWITCH_PIXELS:][: metadata.max_faces * FACE_PIXELS].reshape(-1, FACE_PIXELS)
    centre, reach, spread, strength = (
        faces.T[part, :, None, None] for part in (fused.CENTRE, fused.REACH, fused.SPREAD, fused.STRENGTH)
    )
    alignment = Alignment(Points(*centre), Points(*reach) * (1 / fused.HALF_CROP))
    fields = network_fields(network, metadata, _crops(frame, alignment, spread[0]), faces[:, fused.KEY])
    changed = changed_pixels(frame, Points.of_pixels(height, width), fields * strength[0, :, None], alignment)
    finished = changed + switch * (apply_look(changed, load_look(metadata.look)) - changed)
    return graph.model(**{OUTPUT_NAME: as_picture(finished)})


def _crops(frame: Tensor, alignment: Alignment, spread: Tensor) -> Tensor:
    taps = (Points.of_pixels(CROP_SIZE * TAPS, CROP_SIZE * TAPS) + 0.5) * (1 / TAPS) - 0.5
    pixels = taps.map(np.rint)
    samples = sample_each(frame, alignment.to_frame((taps - pixels) * spread + pixels))
    return ops.rint(samples.apply("AveragePool", kernel_shape=[TAPS] * 2, strides=[TAPS] * 2))
