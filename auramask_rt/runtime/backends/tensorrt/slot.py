"""One batch's way through a TensorRT engine."""

from typing import Any

import numpy as np

from auramask_rt.runtime.backends.tensorrt.devices.base import Device, Graph
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.models.metadata import INPUT_NAME, OUTPUT_NAME, Metadata


class ExecutionSlot:
    """A stream, an execution context and buffers, all made once. While one lane copies, another computes."""

    def __init__(self, trt: Any, engine: Any, device: Device, metadata: Metadata) -> None:
        self._device = device
        self._graph: Graph | None = None
        self._count, self._runs = 0, 0
        # TensorRT-RTX goes on compiling faster kernels while it runs, so only it knows when to record a graph.
        self._records = not hasattr(trt, "CudaGraphStrategy")
        if self._records:
            self._context = engine.create_execution_context()
        else:
            self._config = engine.create_runtime_config()
            self._config.cuda_graph_strategy = trt.CudaGraphStrategy.WHOLE_GRAPH_CAPTURE
            self._context = engine.create_execution_context(self._config)
        if self._context is None:
            raise AurartError("TensorRT could not make an execution context; the GPU may be out of memory")
        self._stream = device.new_stream()
        self._images = device.allocate((metadata.engine.max_batch, *metadata.input_shape))
        self._outputs = device.allocate((metadata.engine.max_batch, *metadata.output_shape))
        for name, buffer in [(INPUT_NAME, self._images), (OUTPUT_NAME, self._outputs)]:
            if not self._context.set_tensor_address(name, buffer.address):
                raise AurartError(f"TensorRT refused the buffer for {name!r}")

    def run(self, images: np.ndarray, outputs: np.ndarray) -> None:
        count = len(images)
        self._prepare(images.shape)
        self._images.host[:count] = images
        self._device.upload(self._images, count, self._stream)
        if self._graph:
            self._graph.launch()
        elif not self._queue_engine():
            raise AurartError("TensorRT could not run the engine")
        self._device.download(self._outputs, count, self._stream)
        self._device.wait(self._stream)
        outputs[:] = self._outputs.host[:count]
        self._runs += 1

    def _prepare(self, shape: tuple[int, ...]) -> None:
        """A graph holds for one shape, and can be recorded only after the engine has run with it."""
        if shape[0] != self._count:
            self._drop_graph()
            if not self._context.set_input_shape(INPUT_NAME, shape):
                raise AurartError(f"the TensorRT engine does not take a batch of {shape[0]}")
            self._count, self._runs = shape[0], 0
        elif self._runs and self._records and not self._graph:
            self._graph = self._device.record(self._stream, self._queue_engine)
            self._records = self._graph is not None

    def _queue_engine(self) -> bool:
        return self._context.execute_async_v3(self._stream)

    def _drop_graph(self) -> None:
        if self._graph:
            self._graph.free()
        self._graph = None

    def close(self) -> None:
        self._drop_graph()
        self._context = None
