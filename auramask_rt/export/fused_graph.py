"""What `Protector.render` does with no gradient steps, as one ONNX graph for frames of one size."""

import numpy as np
import onnx
from onnx import TensorProto, compose, helper

from auramask_rt.export.look_graph import add_look, to_levels
from auramask_rt.runtime.defenses import fused
from auramask_rt.runtime.defenses.face import NO_CHANGE, FaceDefense
from auramask_rt.runtime.defenses.fused import FACE_PIXELS, SWITCH_PIXELS, FusedDefense
from auramask_rt.runtime.defenses.keys import KEY_BYTES
from auramask_rt.runtime.faces.alignment import CROP_SIZE
from auramask_rt.runtime.faces.compositing import RESAMPLING_BLUR
from auramask_rt.runtime.looks import load_look
from auramask_rt.runtime.models.graph_builder import GraphBuilder
from auramask_rt.runtime.models.metadata import INPUT_NAME, OUTPUT_NAME, Metadata

# A large face's crop pixel is the mean of this many samples across and down.
TAPS = 3
TO_PLANES, FROM_PLANES = [0, 3, 1, 2], [0, 2, 3, 1]
PREFIX = "network/"


def fused_graph(network: onnx.ModelProto, metadata: Metadata) -> onnx.ModelProto:
    """Build the fused graph that `metadata` describes, around a face defense's `network`."""
    return _Fusion(network, metadata).model()


class _Fusion:
    def __init__(self, network: onnx.ModelProto, metadata: Metadata) -> None:
        self._network, self._metadata, self._node = network, metadata, GraphBuilder()
        self._defense, (self._height, self._width) = FusedDefense(metadata), metadata.crop

    def model(self) -> onnx.ModelProto:
        node, metadata = self._node, self._metadata
        levels = node("Cast", INPUT_NAME, to=TensorProto.FLOAT)
        frame = node("Slice", levels, [0], [self._height], [1])
        switch, faces = self._numbers(levels)
        planes = node("Transpose", frame, perm=TO_PLANES)
        fields = self._fields(self._outputs(self._crops(planes, faces), faces), faces)
        changed = to_levels(node, node("Transpose", self._applied(planes, fields), perm=FROM_PLANES))
        filtered = add_look(node, changed, load_look(metadata.look), metadata.crop)
        finished = node("Add", changed, node("Mul", switch, node("Sub", filtered, changed)))
        node.nodes.append(helper.make_node("Cast", [finished], [OUTPUT_NAME], to=TensorProto.UINT8))
        ends = [(INPUT_NAME, self._defense.input_shape), (OUTPUT_NAME, self._defense.output_shape)]
        return node.model(
            *([helper.make_tensor_value_info(name, TensorProto.UINT8, [1, *shape])] for name, shape in ends)
        )

    def _numbers(self, levels: str) -> tuple[str, str]:
        """The look's switch, and [faces, 1, 1, numbers]."""
        node, count = self._node, self._metadata.max_faces
        pixels = node("Reshape", node("Slice", levels, [self._height], [self._defense.input_shape[0]], [1]), [-1, 3])
        whole = node("ReduceSum", node("Mul", pixels, [1.0, 1 << 8, 1 << 16]), [1], keepdims=0)
        numbers = node("Div", node("Sub", whole, float(fused.ZERO)), float(fused.STEPS))
        faces = node("Slice", numbers, [SWITCH_PIXELS], [SWITCH_PIXELS + count * FACE_PIXELS])
        return node("Slice", numbers, [0], [1]), node("Reshape", faces, [count, 1, 1, FACE_PIXELS])

    def _part(self, faces: str, part: slice) -> str:
        return self._node("Slice", faces, [part.start], [part.stop], [3])

    def _turned(self, vectors: str | np.ndarray, by: str) -> str:
        """Vectors times `by`, both as complex numbers on the last axis."""
        node = self._node
        real, imaginary = (node("Gather", by, [index], axis=3) for index in (0, 1))
        quarter_turn = node("Mul", node("Gather", vectors, [1, 0], axis=3), [-1.0, 1])
        return node("Add", node("Mul", vectors, real), node("Mul", quarter_turn, imaginary))

    def _sampled(self, planes: str, places: str, mode: str) -> str:
        """At places in the frame's pixels."""
        size = np.array([self._width, self._height])
        grid = self._node("Add", self._node("Mul", places, 2 / size), 1 / size - 1)
        return self._node("GridSample", planes, grid, mode=mode, padding_mode="border")

    def _pixel_places(self) -> str:
        across, down = np.outer(np.arange(self._width), [1.0, 0]), np.outer(np.arange(self._height), [0.0, 1])
        return self._node("Add", across[None, None], down[None, :, None])

    def _crops(self, planes: str, faces: str) -> str:
        node, side = self._node, CROP_SIZE * TAPS
        fine = (np.indices((side, side))[::-1].transpose(1, 2, 0)[None] + 0.5) / TAPS
        middles = np.floor(fine) + 0.5
        within = node(
            "Add",
            middles / fused.HALF_CROP - 1,
            node("Mul", (fine - middles) / fused.HALF_CROP, self._part(faces, fused.SPREAD)),
        )
        places = node("Add", self._turned(within, self._part(faces, fused.REACH)), self._part(faces, fused.CENTRE))
        # The crops are cut one under another, so that the frame is not copied for each.
        strip = self._sampled(planes, node("Reshape", places, [1, -1, side, 2]), "bilinear")
        strip = node("Round", node("AveragePool", strip, kernel_shape=[TAPS] * 2, strides=[TAPS] * 2))
        return node("Reshape", node("Transpose", strip, perm=FROM_PLANES), [-1, CROP_SIZE, CROP_SIZE, 3])

    def _outputs(self, crops: str, faces: str) -> str:
        """The network's own graph, with floats at its ends: TensorRT allows uint8 only at the very ends."""
        node = self._node
        if self._metadata.keyed:
            key = node("Transpose", self._part(faces, fused.KEY), perm=[0, 1, 3, 2])
            crops = node(
                "Concat", crops, node("Pad", key, [0, 0, 0, 0, 0, CROP_SIZE - 1, CROP_SIZE - KEY_BYTES, 0]), axis=3
            )
        graph = compose.add_prefix_graph(self._network.graph, PREFIX)
        (last,) = (each for each in graph.node if PREFIX + OUTPUT_NAME in each.output)
        last.attribute[0].i = TensorProto.FLOAT
        node.nodes += [helper.make_node("Identity", [crops], [PREFIX + INPUT_NAME]), *graph.node]
        node.constants += graph.initializer
        return node("Floor", PREFIX + OUTPUT_NAME)

    def _fields(self, outputs: str, faces: str) -> str:
        """The sum of the faces' fields at each pixel of the frame, with shifts in the frame's pixels."""
        node, reach = self._node, self._part(faces, fused.REACH)
        units = FaceDefense(self._metadata).field_steps * [1 / fused.HALF_CROP, 1 / fused.HALF_CROP, 1, 255]
        fields = node(
            "Mul", node("Mul", node("Sub", outputs, float(NO_CHANGE)), units), self._part(faces, fused.STRENGTH)
        )
        shifts, tones = (node("Slice", fields, [start], [start + 2], [3]) for start in (0, 2))
        fields = node("Transpose", node("Concat", self._turned(shifts, reach), tones, axis=3), perm=TO_PLANES)
        margin = len(RESAMPLING_BLUR) // 2
        sharpening = 2 * np.pad([[1.0]], margin) - RESAMPLING_BLUR * RESAMPLING_BLUR.T
        fields = node("Conv", fields, np.tile(sharpening, (4, 1, 1, 1)), group=4, pads=[margin] * 4)
        inverse = node("Div", node("Mul", reach, [1.0, -1]), node("ReduceSum", node("Mul", reach, reach), [3]))
        grid = self._turned(node("Sub", self._pixel_places(), self._part(faces, fused.CENTRE)), inverse)
        return node("ReduceSum", node("GridSample", fields, grid), [0])

    def _applied(self, planes: str, fields: str) -> str:
        node = self._node
        shifts, gain, offset = (node("Slice", fields, [start], [stop], [1]) for start, stop in ((0, 2), (2, 3), (3, 4)))
        places = node("Add", self._pixel_places(), node("Transpose", shifts, perm=FROM_PLANES))
        warped = to_levels(node, self._sampled(planes, places, "bicubic"))
        return node("Add", node("Mul", warped, node("Add", gain, 1.0)), offset)
