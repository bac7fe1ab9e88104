"""The engines that a defense can run on."""

from pathlib import Path

from auramask_rt.runtime.backends.base import Backend
from auramask_rt.runtime.backends.onnx_runtime import OnnxRuntimeBackend
from auramask_rt.runtime.engine import installed_libraries
from auramask_rt.runtime.errors import AurartError

BACKENDS = ("auto", "tensorrt", "onnxruntime")


def open_backend(path: Path, name: str = "auto") -> tuple[Backend, str | None]:
    """The backend for the defense at `path`, and why `"auto"` passed over a faster one that is installed, if it did."""
    if name not in BACKENDS:
        raise AurartError(f"no backend is called {name!r}; choose from {', '.join(BACKENDS)}")
    is_engine = path.suffix == ".engine"
    if is_engine and name == "onnxruntime":
        raise AurartError(f"{path}: only the tensorrt backend runs an engine; give the .onnx file instead")
    required = is_engine or name == "tensorrt"
    if not required and (name == "onnxruntime" or not installed_libraries()):
        return OnnxRuntimeBackend(path), None
    from auramask_rt.runtime.backends.tensorrt import TensorRTBackend

    try:
        return TensorRTBackend(path), None
    except AurartError as error:
        if required:
            raise AurartError(f"can't run {path.name} on TensorRT: {error}") from error
        return OnnxRuntimeBackend(path), f"TensorRT was passed over: {error}"
