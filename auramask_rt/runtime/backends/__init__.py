"""The inference libraries that can run an ONNX graph, and the choice between them."""

from collections.abc import Callable
from pathlib import Path

from auramask_rt.runtime.backends.base import Backend
from auramask_rt.runtime.backends.onnx_runtime import PROVIDERS, OnnxRuntimeBackend
from auramask_rt.runtime.backends.tensorrt.library import installed_libraries
from auramask_rt.runtime.errors import AurartError, install_command, is_installed, pip_command
from auramask_rt.runtime.models.sessions import available_providers, is_large

# Fastest first, each with what installs it.
INSTALL = {
    "tensorrt": f"{install_command('tensorrt-rtx')} (or the extra tensorrt, or jetson)",
    "cuda": "uninstall onnxruntime, then run: " + pip_command('install "onnxruntime-gpu[cuda,cudnn]"'),
    "directml": f"on Windows, uninstall onnxruntime, then run: {pip_command('install onnxruntime-directml')}",
    "coreml": "it comes with onnxruntime on macOS",
    "openvino": install_command("openvino"),
    "onnxruntime": f"run: {pip_command('install onnxruntime')}",
}
BACKENDS = ("auto", *INSTALL)
# A small model takes milliseconds on ONNX Runtime, which the other backends' start-up would outweigh.
FOR_SMALL_MODELS = ("tensorrt", "onnxruntime")


def installed_backends() -> list[str]:
    """Return the names of the backends whose libraries are installed, fastest first. Some may still not start."""
    present = {name: provider in available_providers() for name, provider in PROVIDERS.items()}
    present |= {"tensorrt": bool(installed_libraries()), "openvino": is_installed("openvino")}
    return [name for name in INSTALL if present[name]]


def open_backend(path: Path, name: str = "auto", *, check: Callable[[Backend], object] | None = None) -> Backend:
    """Open an ONNX file, or a TensorRT `.engine` file, on a backend.

    Args:
        name: one of `BACKENDS`. `"auto"` takes the fastest that starts and passes `check`, and says in the
            backend's `notes` why it passed over the others. A backend that is named never falls back.
        check: is given each backend that starts, and raises `AurartError` to refuse it.
    """
    *faster, last = _candidates(path, name)
    notes = []
    for candidate in faster:
        try:
            backend = _open_checked(path, candidate, check)
            break
        except AurartError as error:
            notes.append(f"{candidate} was passed over: {error}")
    else:
        try:
            backend = _open_checked(path, last, check)
        except AurartError as error:
            if last == "onnxruntime":
                raise
            raise AurartError(f"can't run {path.name} on {last}: {error}") from error
    backend.notes = notes
    return backend


def _candidates(path: Path, name: str) -> list[str]:
    if name not in BACKENDS:
        raise AurartError(f"no backend is called {name!r}; choose from {', '.join(BACKENDS)}")
    if not path.is_file():
        raise AurartError(f"{path}: no such file")
    if path.suffix == ".engine":
        if name not in ("auto", "tensorrt"):
            raise AurartError(f"{path}: only the tensorrt backend runs an engine; give the .onnx file instead")
        return ["tensorrt"]
    if name == "auto":
        return [each for each in installed_backends() if is_large(path) or each in FOR_SMALL_MODELS]
    return [name]


def _open_checked(path: Path, name: str, check: Callable[[Backend], object] | None) -> Backend:
    backend = _open(path, name)
    try:
        if check:
            check(backend)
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
