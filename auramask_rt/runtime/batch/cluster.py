"""Protects files on a Ray cluster."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from auramask_rt.runtime.errors import AurartError, require_extra
from auramask_rt.runtime.faces.detector import proposal_path
from auramask_rt.runtime.parallel import on_one_core
from auramask_rt.runtime.protector import Protector
from auramask_rt.runtime.results import FileResult

RETRIES = 3
"""How many more times a task is tried after its worker dies."""
WORKERS_PER_GPU = 8
"""Most of a file's time goes to decoding, so workers share a GPU. Each holds its own copy of the defense there."""
GPU_BACKENDS = ("tensorrt", "cuda")
DETECTOR = "detector.onnx"


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Connect to the cluster at `address`, and give the `ray` module.

    A connection that the program has made already is used, and left open.
    """
    require_extra("ray", "ray")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    if ray.is_initialized():
        yield ray
        return
    try:
        ray.init(address, logging_level="ERROR", log_to_driver=False)
    except Exception as error:  # Ray has no common base for a bad address and a silent one
        raise AurartError(
            f"can't reach a Ray cluster at {address}. Start one with `ray start --head`. ({error})"
        ) from error
    try:
        yield ray
    finally:
        ray.shutdown()


class RemoteWriter:
    """Calls `Protector.write` on the cluster's workers. Files travel through Ray, so they need no shared disk.

    Args:
        ray: the module, from `connected`.
        protector: gives the models and the options.
        backend: the workers' backend. `"auto"` uses the cluster's GPUs if it has any.

    Attributes:
        workers: how many files the cluster can work on at once.
    """

    def __init__(self, ray: Any, protector: Protector, backend: str = "auto") -> None:
        resources = ray.cluster_resources()
        gpus = int(resources.get("GPU", 0)) if backend in ("auto", *GPU_BACKENDS) else 0
        if backend in GPU_BACKENDS and not gpus:
            raise AurartError(f"the backend {backend} needs a GPU, and the Ray cluster has none")
        cores = max(int(resources.get("CPU", 1)), 1)
        self.workers = min(cores, gpus * WORKERS_PER_GPU) if gpus else cores
        # Ray hides the GPUs from a task that asks for none. It ends the worker after each task that asks for one,
        # unless `max_calls` is 0.
        remote = ray.remote(max_retries=RETRIES, num_gpus=1 / WORKERS_PER_GPU if gpus else 0, max_calls=0)
        self._ray, self._task = ray, remote(_protect)
        files = {f"defense{protector.defense.suffix}": protector.defense}
        if protector.detector.source:
            files |= dict(zip((DETECTOR, proposal_path(Path(DETECTOR)).name), protector.detector.files, strict=False))
        self._files = ray.put(tuple((name, path.read_bytes()) for name, path in files.items()))
        self._options = (("backend", backend), *protector.options.items())

    def __call__(self, source: Path, target: Path, **arguments: Any) -> FileResult:
        """Do as `Protector.write` does, with its keyword `arguments`."""
        work = self._task.remote(self._files, self._options, source.name, source.read_bytes(), arguments)
        try:
            result = self._ray.get(work)
        except self._ray.exceptions.RayError as error:
            raise AurartError(f"{source}: its worker failed ({str(error).strip().splitlines()[-1]})") from error
        if isinstance(result, AurartError):
            raise type(result)(f"{source}: {result}")
        target.write_bytes(result[0])
        return result[1]


@cache
def _protector(files: tuple[tuple[str, bytes], ...], options: tuple[tuple[str, Any], ...]) -> Protector:
    """Load the defense once in each worker process."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files:
            Path(folder, name).write_bytes(content)
        detector = Path(folder, DETECTOR) if DETECTOR in dict(files) else None
        return Protector(Path(folder, files[0][0]), detector=detector, **dict(options))


def _protect(
    files: Any, options: Any, name: str, content: bytes, arguments: dict[str, Any]
) -> tuple[bytes, FileResult] | AurartError:
    """Work in memory, so that a killed worker leaves no original in a temporary folder."""
    try:
        protector = _protector(files, options)
        return on_one_core(lambda: protector.protect_bytes(content, name=name, **arguments))
    except AurartError as error:
        return type(error)(str(error).removeprefix(f"{name}: "))
