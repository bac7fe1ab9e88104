"""Builds TensorRT engines. It is part of the runtime because an engine is made on the machine that runs it."""

import hashlib
import json
import logging
import platform
import re
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from auramask_rt.runtime.backends.tensorrt.devices import gpu_name
from auramask_rt.runtime.errors import AurartError, install_command, is_installed
from auramask_rt.runtime.files import atomic_path
from auramask_rt.runtime.models.graphs import engine_graph, read_graph
from auramask_rt.runtime.models.metadata import INPUT_NAME, METADATA_KEY, Metadata

# TensorRT-RTX has nearly the same API, and builds with no GPU.
LIBRARIES = ("tensorrt", "tensorrt_rtx")
NOT_INSTALLED = f"neither TensorRT nor TensorRT-RTX is installed; {install_command('tensorrt-rtx')}"
OLDEST_TENSORRT = 10


def installed_libraries() -> list[str]:
    return [name for name in LIBRARIES if is_installed(name)]


def builds_on_the_gpu() -> bool:
    """TensorRT times kernels while it builds. TensorRT-RTX leaves them to be chosen when the engine is loaded."""
    return "tensorrt" in installed_libraries()


@cache
def load_tensorrt() -> tuple[Any, Any]:
    """The TensorRT module, and the one logger that it allows a process."""
    if not (libraries := installed_libraries()):
        raise AurartError(NOT_INSTALLED)
    try:
        trt = import_module(libraries[0])
    except (ImportError, OSError) as error:
        raise AurartError(f"{libraries[0]} is installed but does not load ({error})") from error
    if trt.__name__ == "tensorrt" and int(trt.__version__.split(".")[0]) < OLDEST_TENSORRT:
        raise AurartError(f"TensorRT {trt.__version__} is too old; install {OLDEST_TENSORRT}.3 or later")
    return trt, trt.Logger(trt.Logger.ERROR)


def library_version() -> str:
    trt, _ = load_tensorrt()
    return f"{trt.__name__} {trt.__version__}"


def build_engine(path: Path) -> bytes:
    """A plain TensorRT plan for the ONNX defense at `path`. The network's name carries its description."""
    trt, logger = load_tensorrt()
    model, metadata = read_graph(path)
    gpu = gpu_name() if builds_on_the_gpu() else "any RTX GPU"
    target = f"{library_version()}, {gpu}, {platform.system()} {platform.machine()}"
    if builds_on_the_gpu():
        logging.getLogger(__name__).warning("Building a TensorRT engine for %s. It can take minutes.", path.name)
    builder = trt.Builder(logger)
    # TensorRT 11 has no precision flags. A strongly typed network takes the graph's, in every version.
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(engine_graph(model, metadata).SerializeToString()):
        raise AurartError(f"{path}: {library_version()} can't parse it: {parser.get_error(0)}")
    network.name = json.dumps({METADATA_KEY: json.loads(metadata.to_json()), "built_for": target})
    config = _configure(trt, builder, metadata)
    timings_path = user_cache_path("aurart") / f"{hashlib.sha256(target.encode()).hexdigest()[:24]}.timings"
    timings = _attach_timings(config, timings_path) if builds_on_the_gpu() else None
    if (plan := builder.build_serialized_network(network, config)) is None:
        raise AurartError(f"{path}: {library_version()} could not build an engine from it")
    if timings is not None and (measured := timings.serialize()) is not None:
        with atomic_path(timings_path) as partial:
            partial.write_bytes(bytes(measured))
    return bytes(plan)


def _configure(trt: Any, builder: Any, metadata: Metadata) -> Any:
    settings = metadata.engine
    config, profile = builder.create_builder_config(), builder.create_optimization_profile()
    batches = (1, settings.best_batch, settings.max_batch)
    profile.set_shape(INPUT_NAME, *((batch, *metadata.input_shape) for batch in batches))
    if config.add_optimization_profile(profile) < 0:
        raise AurartError(f"TensorRT refused batches of {settings.best_batch} to {settings.max_batch}")
    if settings.workspace_mb:
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, settings.workspace_mb << 20)
    if settings.precision == "fp32":
        config.clear_flag(trt.BuilderFlag.TF32)  # on by default, and no more exact than FP16
    return config


def _attach_timings(config: Any, path: Path) -> Any:
    """The timing cache, which spares a later build from trying every kernel again. A damaged one is replaced."""
    for stored in ([path.read_bytes()] if path.exists() else []) + [b""]:
        timings = config.create_timing_cache(stored)
        if timings is not None and config.set_timing_cache(timings, False):
            return timings
    return None


def describe_engine(engine: Any, path: Path) -> Metadata:
    try:
        text = json.dumps(json.loads(engine.name)[METADATA_KEY])
    except (ValueError, KeyError, TypeError):
        text = None
    return Metadata.from_json(text, path)


def built_for(plan: bytes) -> str:
    """Read from the plan's bytes, since it matters most when TensorRT can't load them."""
    found = re.search(rb'"built_for": "([^"]+)"', plan)
    return found[1].decode() if found else "something unknown"
