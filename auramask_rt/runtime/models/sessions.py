"""Opening ONNX files with ONNX Runtime."""

import os
import sys
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

from auramask_rt.runtime.errors import AurartError

# Left alone, ONNX Runtime reports each model that it loads to its makers, with an identifier for this machine.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

onnxruntime.disable_telemetry_events()

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
# Below this size, whole calls share cores better than layers do, and no accelerator repays its start-up.
LARGE_MODEL_BYTES = 16_000_000


def is_large(path: Path) -> bool:
    """Tell whether a model is large enough to spread one call over every core, or to repay an accelerator."""
    return path.stat().st_size > LARGE_MODEL_BYTES


def available_providers() -> list[str]:
    """Return the execution providers that this build of ONNX Runtime has."""
    return onnxruntime.get_available_providers()


@cache
def _preload_cuda() -> None:
    """Load the CUDA and cuDNN libraries that pip installed, which are not on the system's search path."""
    if hasattr(onnxruntime, "preload_dlls"):  # new in 1.21, and a Jetson has 1.20
        with redirect_stdout(sys.stderr):  # it prints its complaints, which would spoil --json
            onnxruntime.preload_dlls()


def open_session(path: Path, provider: str = CPU) -> onnxruntime.InferenceSession:
    """Open an ONNX file on one execution provider, and never on another in its place."""
    if not path.is_file():
        raise AurartError(f"{path}: no such file")
    if provider == CUDA:
        _preload_cuda()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 0 if is_large(path) else 1
    options.enable_mem_pattern = provider == CPU  # DirectML refuses it
    try:
        # From bytes, a model can't name other files to read weights from.
        session = onnxruntime.InferenceSession(path.read_bytes(), options, [provider], enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise AurartError(f"{path}: not a usable ONNX model ({error})") from error
    if provider not in session.get_providers():
        raise AurartError(f"ONNX Runtime could not start its {provider}")
    return session
