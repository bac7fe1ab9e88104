"""OpenVINO, on the CPU."""

import sys
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from auramask_rt.runtime.backends.base import Backend
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.models.metadata import METADATA_KEY, Metadata
from auramask_rt.runtime.models.sessions import is_large

# Importing OpenVINO sends a usage report, unless this package seems to be missing.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
import openvino  # noqa: E402


class OpenVinoBackend(Backend):
    name = "openvino"

    def __init__(self, path: Path) -> None:
        core = openvino.Core()
        try:
            model = core.read_model(path.read_bytes())
            key = ["framework", METADATA_KEY]
            text = model.get_rt_info(key).astype(str) if model.has_rt_info(key) else None
            self.metadata = Metadata.from_json(text, path)
            model.reshape([1, *self.metadata.input_shape])
            settings = {"PERFORMANCE_HINT": "LATENCY" if is_large(path) else "THROUGHPUT", "ENABLE_CPU_PINNING": False}
            # Left to itself, it drops to 16 bits wherever the processor has them.
            if self.metadata.precision != "fp16":
                settings["INFERENCE_PRECISION_HINT"] = "f32"
            self._model = core.compile_model(model, "CPU", settings)
        except RuntimeError as error:
            raise AurartError(f"{path}: OpenVINO can't load it ({str(error).strip().splitlines()[-1]})") from error
        tensors = [*self._model.inputs, *self._model.outputs]
        self._check_tensors(
            path, {t.any_name: (t.element_type == openvino.Type.u8, tuple(t.shape)[1:]) for t in tensors}
        )
        self._idle: SimpleQueue[Any] = SimpleQueue()

    def _run(self, images: np.ndarray, outputs: np.ndarray) -> None:
        try:
            request = self._idle.get_nowait()
        except Empty:
            request = self._model.create_infer_request()
        outputs[:] = request.infer([images], share_outputs=True)[0]
        self._idle.put(request)
