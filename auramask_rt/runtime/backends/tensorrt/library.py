"""Finds and loads TensorRT, or else TensorRT-RTX, which has nearly the same API."""

import logging
from collections import deque
from functools import cache
from importlib import import_module
from typing import Any

from auramask_rt.runtime.errors import AurartError, install_command, is_installed

LIBRARIES = ("tensorrt", "tensorrt_rtx")
NOT_INSTALLED = f"neither TensorRT nor TensorRT-RTX is installed; {install_command('tensorrt-rtx')}"
OLDEST_TENSORRT = 10
_last_error: deque[str] = deque(maxlen=1)


def installed_libraries() -> list[str]:
    """Return the installed modules among `LIBRARIES`. The first is the one that is used."""
    return [name for name in LIBRARIES if is_installed(name)]


def builds_on_the_gpu() -> bool:
    """Tell whether building needs a GPU.

    TensorRT times kernels while it builds. TensorRT-RTX compiles them when the engine is loaded.
    """
    return "tensorrt" in installed_libraries()


@cache
def load_tensorrt() -> tuple[Any, Any]:
    """Return the TensorRT module, and the one logger that it allows a process."""
    if not (libraries := installed_libraries()):
        raise AurartError(NOT_INSTALLED)
    try:
        trt = import_module(libraries[0])
    except (ImportError, OSError) as error:
        raise AurartError(f"{libraries[0]} is installed but does not load ({error})") from error
    if trt.__name__ == "tensorrt" and int(trt.__version__.split(".")[0]) < OLDEST_TENSORRT:
        raise AurartError(f"TensorRT {trt.__version__} is too old; install {OLDEST_TENSORRT}.3 or later")
    return trt, _make_logger(trt)


def _make_logger(trt: Any) -> Any:
    """TensorRT's own logger writes to standard output, which belongs to `--json`."""

    class Logger(trt.ILogger):
        def log(self, severity: Any, message: str) -> None:
            if severity in (trt.ILogger.INTERNAL_ERROR, trt.ILogger.ERROR):
                logging.getLogger(__name__).info("%s", message)
                _last_error.append(message)

    return Logger()


def failure(message: str) -> AurartError:
    """Return the error for a TensorRT call that has just failed, with the cause that TensorRT logged."""
    try:
        return AurartError(f"{message} ({' '.join(_last_error.pop().split())})")
    except IndexError:
        return AurartError(message)


def library_version() -> str:
    """Return the library's name and version, such as "tensorrt 10.3.0"."""
    trt, _ = load_tensorrt()
    return f"{trt.__name__} {trt.__version__}"
