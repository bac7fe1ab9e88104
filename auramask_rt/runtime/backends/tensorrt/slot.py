"""Runs one batch at a time through a TensorRT engine."""

from typing import Any

from auramask_rt.runtime.backends.base import Backend, Tensors, TensorSpec
from auramask_rt.runtime.backends.tensorrt.contexts import ContextFactory
from auramask_rt.runtime.backends.tensorrt.devices.base import Buffer, Device, Graph
from auramask_rt.runtime.backends.tensorrt.library import failure
from auramask_rt.runtime.errors import AurartError


class ExecutionSlot:
    """A CUDA stream, an execution context and a buffer for each of the backend's tensors, all made once.

    While one slot copies, another computes.
    """

    def __init__(self, backend: Backend, contexts: ContextFactory, device: Device) -> None:
        self._device, self._inputs, self._outputs = device, backend.inputs, backend.outputs
        self._graph: Graph | None = None
        self._count, self._has_run = 0, False
        self._captures = not contexts.captures_graphs
        self._context: Any = contexts.create()
        self._stream = device.new_stream()
        self._buffers = {
            name: self._bind(name, spec, backend.max_batch) for name, spec in (self._inputs | self._outputs).items()
        }

    def _bind(self, name: str, spec: TensorSpec, max_batch: int) -> Buffer:
        # A tensor of fixed shape is held as a batch of one.
        shape = spec.shape_at(max_batch) if spec.is_batched else (1, *spec.shape_at(1))
        buffer = self._device.allocate(shape, spec.dtype)
        if not self._context.set_tensor_address(name, buffer.address):
            raise failure(f"TensorRT refused the buffer for {name!r}")
        return buffer

    def run(self, inputs: Tensors, count: int) -> Tensors:
        """Copy a batch of `count` items to the GPU, run the engine, and return copies of its outputs."""
        self._prepare(count)
        for name, array in inputs.items():
            self._buffers[name].host[:count] = array
            self._device.upload(self._buffers[name], count, self._stream)
        if self._graph:
            self._graph.launch()
        elif not self._queue_engine():
            raise failure("TensorRT could not run the engine")
        for name in self._outputs:
            self._device.download(self._buffers[name], count, self._stream)
        self._device.wait(self._stream)
        self._has_run = True
        return {
            name: self._buffers[name].host[:count].reshape(spec.shape_at(count)).copy()
            for name, spec in self._outputs.items()
        }

    def _prepare(self, count: int) -> None:
        """A CUDA graph holds for one batch size, and can be captured only after the engine has run with it."""
        if count != self._count:
            self._drop_graph()
            self._count, self._has_run = 0, False
            for name, spec in self._inputs.items():
                if spec.is_batched and not self._context.set_input_shape(name, spec.shape_at(count)):
                    raise failure(f"the TensorRT engine does not take a batch of {count}")
            # The buffers hold one item of output for each item of input, and no more.
            for name, spec in self._outputs.items():
                if (shape := tuple(self._context.get_tensor_shape(name))) != spec.shape_at(count):
                    raise AurartError(f"the engine's output {name!r} has the shape {shape} for a batch of {count}")
            self._count = count
        elif self._has_run and self._captures and not self._graph:
            self._graph = self._device.capture(self._stream, self._queue_engine)
            self._captures = self._graph is not None

    def _queue_engine(self) -> bool:
        return self._context.execute_async_v3(self._stream)

    def _drop_graph(self) -> None:
        if self._graph:
            self._graph.free()
        self._graph = None

    def close(self) -> None:
        """Free the graph and the context. The device owns the stream and the buffers."""
        self._drop_graph()
        self._context = None
