"""OpenVINO, on the CPU."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from auramask_rt.runtime.backends.base import Backend, Tensors, TensorSpec
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.models.sessions import is_large

# Importing OpenVINO sends a usage report, unless this package seems to be missing.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
import openvino  # noqa: E402


class OpenVinoBackend(Backend):
    """Runs an ONNX file with OpenVINO, compiled for one item at a time."""

    name = "openvino"

    def __init__(self, path: Path) -> None:
        core = openvino.Core()
        with _explained(f"{path}: OpenVINO can't load it"):
            model = core.read_model(path.read_bytes())
            # A tensor gathers the names of the nodes that were optimised away. Its node keeps the file's own.
            inputs = {port.node.friendly_name: _spec(port) for port in model.inputs}
            outputs = {port.node.friendly_name.removesuffix("/sink_port_0"): _spec(port) for port in model.outputs}
            stored = model.get_rt_info("framework").astype(dict) if model.has_rt_info("framework") else {}
            super().__init__(path, inputs, outputs, {key: value.astype(str) for key, value in stored.items()})
            model.reshape({index: list(spec.shape_at(1)) for index, spec in enumerate(inputs.values())})
            config = {"PERFORMANCE_HINT": "LATENCY" if is_large(path) else "THROUGHPUT", "ENABLE_CPU_PINNING": False}
            # Left to itself, it drops to 16 bits wherever the processor has them.
            if self.settings.precision != "fp16":
                config["INFERENCE_PRECISION_HINT"] = "f32"
            self._model = core.compile_model(model, "CPU", config)
        self._idle_requests: SimpleQueue[Any] = SimpleQueue()

    def _run(self, inputs: Tensors, count: int) -> Tensors:
        try:
            request = self._idle_requests.get_nowait()
        except Empty:
            request = self._model.create_infer_request()
        with _explained(f"{self.path}: it failed on openvino"):
            results = request.infer([inputs[name] for name in self.inputs])
        self._idle_requests.put(request)
        return dict(zip(self.outputs, results.to_tuple(), strict=True))


def _spec(port: Any) -> TensorSpec:
    shape = tuple(axis.get_length() if axis.is_static else None for axis in port.partial_shape)
    return TensorSpec(port.element_type.to_dtype(), shape)


@contextmanager
def _explained(message: str) -> Iterator[None]:
    """OpenVINO's errors start with a trace of its own source files, and end with the cause."""
    try:
        yield
    except RuntimeError as error:
        raise AurartError(f"{message} ({str(error).strip().splitlines()[-1]})") from error
