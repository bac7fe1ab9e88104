"""Builds TensorRT engines. It is part of the runtime because an engine is made on the machine that runs it."""

import logging
import platform
from pathlib import Path
from typing import Any

from auramask_rt.runtime.backends.tensorrt.cache import CacheFile
from auramask_rt.runtime.backends.tensorrt.devices import gpu_name
from auramask_rt.runtime.backends.tensorrt.label import make_label
from auramask_rt.runtime.backends.tensorrt.library import builds_on_the_gpu, failure, library_version, load_tensorrt
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.models.graphs import engine_graph, graph_properties, load_graph, remove_output_identities
from auramask_rt.runtime.models.metadata import EngineSettings
from auramask_rt.runtime.models.properties import RunSettings

# What TensorRT-RTX builds for when it is given no target. Turing (RTX 20, T4) is left out.
PORTABLE_GPUS = "RTX 30 series or later"


def build_engine(path: Path, *, with_metadata: bool = True) -> bytes:
    """Build a plain TensorRT plan from any ONNX file, for the GPU that is present.

    The precision and the batch sizes are those of the file's `RunSettings`. With no GPU, TensorRT-RTX builds a
    plan for `PORTABLE_GPUS`, and TensorRT can build none.

    Args:
        with_metadata: put the model's metadata in the engine's label, so that it can be used without the ONNX file.
    """
    trt, logger = load_tensorrt()
    model = load_graph(path)
    properties = graph_properties(model)
    settings = RunSettings.from_properties(properties, path)
    gpu = _target_gpu()
    target = f"{library_version()}, {gpu or PORTABLE_GPUS}, {platform.system()} {platform.machine()}"
    builder = trt.Builder(logger)
    # TensorRT 11 has no precision flags. A strongly typed network takes the graph's, in every version.
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    # TensorRT-RTX 1.7 fails an internal check where an Identity follows a scaled ConvTranspose.
    remove_output_identities(model)
    if not parser.parse(engine_graph(model, settings).SerializeToString()):
        raise AurartError(f"{path}: {library_version()} can't parse it: {parser.get_error(0)}")
    network.name = label = make_label(properties if with_metadata else {}, target)
    if network.name != label:  # TensorRT ignores a name of 4096 bytes or more
        raise AurartError(f"{path}: its metadata is too long for an .engine file. Use the .onnx file instead.")
    config = _configure(trt, builder, settings.engine)
    _add_batch_profile(builder, network, config, settings.engine, path)
    timing_file, timings = CacheFile(target.encode(), ".timings"), None
    if builds_on_the_gpu():
        logging.getLogger(__name__).warning("Building a TensorRT engine for %s. It can take minutes.", path.name)
        timings = _attach_timings(config, timing_file)
    elif gpu:
        config.num_compute_capabilities = 1
        if not config.set_compute_capability(trt.ComputeCapability.CURRENT, 0):
            raise failure(f"{library_version()} can't build for the {gpu}")
    if (plan := builder.build_serialized_network(network, config)) is None:
        raise failure(f"{path}: {library_version()} could not build an engine from it for the {gpu or PORTABLE_GPUS}")
    if timings is not None and (measured := timings.serialize()) is not None:
        timing_file.write(bytes(measured))
    return bytes(plan)


def _target_gpu() -> str | None:
    try:
        return gpu_name()
    except AurartError:
        if builds_on_the_gpu():
            raise
        return None


def _configure(trt: Any, builder: Any, settings: EngineSettings) -> Any:
    config = builder.create_builder_config()
    if settings.workspace_mb:
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, settings.workspace_mb << 20)
    if settings.precision == "fp32":
        config.clear_flag(trt.BuilderFlag.TF32)  # on by default, and no more exact than FP16
    return config


def _add_batch_profile(builder: Any, network: Any, config: Any, settings: EngineSettings, path: Path) -> None:
    """Tell TensorRT the range of each input's batch axis. A graph of fixed shapes needs no profile."""
    shapes = {tensor.name: tuple(tensor.shape) for tensor in map(network.get_input, range(network.num_inputs))}
    if not (batched := {name: shape[1:] for name, shape in shapes.items() if -1 in shape}):
        return
    profile = builder.create_optimization_profile()
    for name, item_shape in batched.items():
        if -1 in item_shape:
            raise AurartError(f"{path}: only the first axis of {name!r} may vary")
        profile.set_shape(name, *((batch, *item_shape) for batch in (1, settings.best_batch, settings.max_batch)))
    if config.add_optimization_profile(profile) < 0:
        raise failure(f"{path}: TensorRT refused batches of {settings.best_batch} to {settings.max_batch}")


def _attach_timings(config: Any, file: CacheFile) -> Any:
    """Set the timing cache, which spares a later build from trying every kernel again. A damaged one is replaced."""
    for stored in (file.read(), b""):
        timings = config.create_timing_cache(stored)
        if timings is not None and config.set_timing_cache(timings, False):
            return timings
    return None
