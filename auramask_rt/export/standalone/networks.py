"""The networks that go into a standalone file."""

from dataclasses import dataclass

import onnx

from auramask_rt.export.int8 import dequantised
from auramask_rt.runtime.faces.recogniser import BUNDLED_RECOGNISER, gradient_path
from auramask_rt.runtime.models.graphs import half_precision, load_graph
from auramask_rt.runtime.models.metadata import Precision
from auramask_rt.runtime.protector import Protector


@dataclass(frozen=True)
class Networks:
    """The two stages of the detector, the face defense, and the bundled recogniser's gradient graph."""

    proposer: onnx.ModelProto
    refiner: onnx.ModelProto
    defense: onnx.ModelProto
    gradient: onnx.ModelProto

    @classmethod
    def of(cls, protector: Protector, precision: Precision) -> "Networks":
        """Load the networks that `protector` runs, to compute in `precision`. INT8 is for the proposer alone."""
        files, gradient = protector.detector.files, gradient_path(BUNDLED_RECOGNISER)
        graphs = [load_graph(path) for path in (files[-1], files[0], protector.defense, gradient)]
        if precision != "int8":
            # TensorRT refuses the proposal detector's unsigned INT8 ranges, and OpenVINO has got signed ones wrong.
            graphs[0] = dequantised(graphs[0])
        return cls(*(map(half_precision, graphs) if precision == "fp16" else graphs))
