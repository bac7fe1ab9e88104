"""ONNX Runtime, on the CPU or through one of its providers for an accelerator."""

import threading
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from auramask_rt.runtime.backends.base import Backend
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.models.metadata import INPUT_NAME, METADATA_KEY, OUTPUT_NAME, Metadata
from auramask_rt.runtime.models.sessions import CPU, is_large, open_session

PROVIDERS = {
    "onnxruntime": CPU,
    "cuda": "CUDAExecutionProvider",
    "directml": "DmlExecutionProvider",
    "coreml": "CoreMLExecutionProvider",
}


class OnnxRuntimeBackend(Backend):
    def __init__(self, path: Path, name: str = "onnxruntime") -> None:
        self.name = name
        self._session = open_session(path, PROVIDERS[name])
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.metadata = Metadata.from_json(metadata.get(METADATA_KEY), path)
        tensors = self._session.get_inputs() + self._session.get_outputs()
        self._check_tensors(path, {t.name: (t.type == "tensor(uint8)", tuple(t.shape[1:])) for t in tensors})
        on_cpu = PROVIDERS[name] == CPU
        self.max_batch = 1 if on_cpu else self.metadata.engine.max_batch
        # One call fills an accelerator, or every core if the model is large. DirectML allows no more.
        self._turn = nullcontext() if on_cpu and not is_large(path) else threading.Lock()

    def _run(self, images: np.ndarray, outputs: np.ndarray) -> None:
        try:
            with self._turn:
                outputs[:] = self._session.run([OUTPUT_NAME], {INPUT_NAME: images})[0]
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise AurartError(f"the defense failed on {self.name} ({error})") from error
