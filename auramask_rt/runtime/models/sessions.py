"""Opening ONNX files with ONNX Runtime."""

import os
from pathlib import Path

from auramask_rt.runtime.errors import AurartError

# Left alone, ONNX Runtime reports each model that it loads to its makers, with an identifier for this machine.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

onnxruntime.disable_telemetry_events()

CPU = "CPUExecutionProvider"
# Below this size, whole calls share cores better than layers do, and no accelerator repays its start-up.
LARGE_MODEL_BYTES = 16_000_000


def is_large(path: Path) -> bool:
    return path.stat().st_size > LARGE_MODEL_BYTES


def available_providers() -> list[str]:
    return onnxruntime.get_available_providers()


def open_session(path: Path, provider: str = CPU) -> onnxruntime.InferenceSession:
    if not path.is_file():
        raise AurartError(f"{path}: no such file")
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
