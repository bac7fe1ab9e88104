"""ONNX Runtime, on the CPU or through one of its execution providers for an accelerator."""

import threading
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from auramask_rt.runtime.backends.base import Backend, Tensors, TensorSpec
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.models.sessions import CPU, CUDA, is_large, open_session

PROVIDERS = {
    "onnxruntime": CPU,
    "cuda": CUDA,
    "directml": "DmlExecutionProvider",
    "coreml": "CoreMLExecutionProvider",
}
DTYPES = {"tensor(float)": "float32", "tensor(double)": "float64"} | {
    f"tensor({name})": name
    for name in ("bool", "float16", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
}


class OnnxRuntimeBackend(Backend):
    """Runs an ONNX file on the execution provider that `PROVIDERS` gives for `name`."""

    def __init__(self, path: Path, name: str = "onnxruntime") -> None:
        self.name = name
        self._session = session = open_session(path, PROVIDERS[name])
        inputs, outputs = _specs(session.get_inputs(), path), _specs(session.get_outputs(), path)
        super().__init__(path, inputs, outputs, dict(session.get_modelmeta().custom_metadata_map))
        self._output_names = list(outputs)
        on_cpu = PROVIDERS[name] == CPU
        self.max_batch = 1 if on_cpu else self.settings.engine.max_batch
        # One call fills an accelerator, or every core if the model is large. DirectML allows no more.
        self._lock = nullcontext() if on_cpu and not is_large(path) else threading.Lock()

    def _run(self, inputs: Tensors, count: int) -> Tensors:
        try:
            with self._lock:
                return dict(zip(self._output_names, self._session.run(self._output_names, inputs), strict=True))
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise AurartError(f"{self.path}: it failed on {self.name} ({error})") from error


def _specs(tensors: list[Any], path: Path) -> dict[str, TensorSpec]:
    specs = {}
    for tensor in tensors:
        if tensor.type not in DTYPES:
            raise AurartError(f"{path}: {tensor.name!r} is a {tensor.type}, not a tensor of numbers")
        shape = tuple(size if isinstance(size, int) else None for size in tensor.shape)
        specs[tensor.name] = TensorSpec(np.dtype(DTYPES[tensor.type]), shape)
    return specs
