"""The engines that a defense can run on, and the choice between them."""

from pathlib import Path

from auramask_rt.runtime.backends.base import Backend
from auramask_rt.runtime.backends.onnx_runtime import PROVIDERS, OnnxRuntimeBackend
from auramask_rt.runtime.backends.tensorrt.builder import installed_libraries
from auramask_rt.runtime.defenses import fingerprint
from auramask_rt.runtime.errors import AurartError, install_command, is_installed, pip_command
from auramask_rt.runtime.models.sessions import available_providers, is_large

# Fastest first, each with what installs it.
INSTALL = {
    "tensorrt": f"{install_command('tensorrt-rtx')} (or the extra tensorrt, or jetson)",
    "cuda": f"uninstall onnxruntime, then run: {pip_command('install onnxruntime-gpu')}",
    "directml": f"on Windows, uninstall onnxruntime, then run: {pip_command('install onnxruntime-directml')}",
    "coreml": "it comes with onnxruntime on macOS",
    "openvino": install_command("openvino"),
    "onnxruntime": f"run: {pip_command('install onnxruntime')}",
}
BACKENDS = ("auto", *INSTALL)


def installed_backends() -> list[str]:
    present = {name: provider in available_providers() for name, provider in PROVIDERS.items()}
    present |= {"tensorrt": bool(installed_libraries()), "openvino": is_installed("openvino")}
    return [name for name in INSTALL if present[name]]


def open_backend(path: Path, name: str = "auto") -> tuple[Backend, list[str]]:
    """The backend for the defense at `path`, and why `"auto"` passed over each faster one that is installed."""
    if name not in BACKENDS:
        raise AurartError(f"no backend is called {name!r}; choose from {', '.join(BACKENDS)}")
    if path.suffix == ".engine":
        if name not in ("auto", "tensorrt"):
            raise AurartError(f"{path}: only the tensorrt backend runs an engine; give the .onnx file instead")
        name = "tensorrt"
    notes: list[str] = []
    if name == "auto":
        *faster, name = (each for each in installed_backends() if is_large(path) or each in ("tensorrt", "onnxruntime"))
        for each in faster:
            try:
                return _open_checked(path, each), notes
            except AurartError as error:
                notes.append(f"{each} was passed over: {error}")
    try:
        return _open_checked(path, name), notes
    except AurartError as error:
        if name == "onnxruntime":
            raise
        raise AurartError(f"can't run {path.name} on {name}: {error}") from error


def _open_checked(path: Path, name: str) -> Backend:
    backend = _open(path, name)
    try:
        fingerprint.check(backend, path)
    except BaseException:
        backend.close()
        raise
    return backend


def _open(path: Path, name: str) -> Backend:
    if name not in installed_backends():
        raise AurartError(f"it is not installed; {INSTALL[name]}")
    if name == "tensorrt":
        from auramask_rt.runtime.backends.tensorrt.backend import TensorRTBackend

        return TensorRTBackend(path)
    if name == "openvino":
        from auramask_rt.runtime.backends.openvino import OpenVinoBackend

        return OpenVinoBackend(path)
    return OnnxRuntimeBackend(path, name)
