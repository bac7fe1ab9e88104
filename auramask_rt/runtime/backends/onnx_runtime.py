"""ONNX Runtime, on the CPU."""

from pathlib import Path

import numpy as np

from auramask_rt.runtime.backends.base import CHANGE_SHAPE, CROP_SHAPE, Backend
from auramask_rt.runtime.description import INPUT_NAME, METADATA_KEY, OUTPUT_NAME, Description
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.sessions import open_session


class OnnxRuntimeBackend(Backend):
    name = "onnxruntime"

    def __init__(self, path: Path) -> None:
        self._session = open_session(path)
        self.description = Description.from_json(
            self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY), path
        )
        found = [(t.name, t.type, tuple(t.shape[1:])) for t in self._session.get_inputs() + self._session.get_outputs()]
        expected = [(INPUT_NAME, "tensor(uint8)", CROP_SHAPE), (OUTPUT_NAME, "tensor(float)", CHANGE_SHAPE)]
        if found != expected:
            raise AurartError(f"{path}: its input and output are {found}, not {expected}")

    def _run(self, crops: np.ndarray) -> np.ndarray:
        return self._session.run([OUTPUT_NAME], {INPUT_NAME: crops})[0]
