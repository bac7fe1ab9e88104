"""Opening ONNX files with ONNX Runtime."""

from pathlib import Path

import onnxruntime

from auramask_rt.runtime.errors import AurartError


def open_session(path: Path) -> onnxruntime.InferenceSession:
    """A session on the caller's thread. With networks this small, whole calls share cores better than layers do."""
    if not path.is_file():
        raise AurartError(f"{path}: no such file")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    try:
        return onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise AurartError(f"{path}: not a usable ONNX model ({error})") from error
