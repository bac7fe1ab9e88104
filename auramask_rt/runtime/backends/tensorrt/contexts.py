"""Makes an engine's execution contexts, which is where TensorRT and TensorRT-RTX differ at run time."""

from typing import Any

from auramask_rt.runtime.backends.tensorrt.cache import CacheFile
from auramask_rt.runtime.backends.tensorrt.library import failure


class ContextFactory:
    """Makes execution contexts for one engine. It must outlive them.

    TensorRT-RTX compiles an engine's kernels when a context is made, and better ones while it runs. They are kept
    in `kernel_file` (its runtime cache), so that the next start need not compile them again.

    Attributes:
        captures_graphs: whether the library captures CUDA graphs by itself. TensorRT-RTX must, since only it knows
            when its kernels change.
    """

    def __init__(self, trt: Any, engine: Any, kernel_file: CacheFile) -> None:
        self._engine, self._kernel_file = engine, kernel_file
        self._config: Any = None
        self._kernels: Any = None
        self._saved = b""
        self.captures_graphs = hasattr(trt, "CudaGraphStrategy")
        if self.captures_graphs:
            self._config = engine.create_runtime_config()
            if self._config is None or (kernels := self._config.create_runtime_cache()) is None:
                raise failure("TensorRT-RTX could not configure the engine")
            self._config.cuda_graph_strategy = trt.CudaGraphStrategy.WHOLE_GRAPH_CAPTURE
            # It refuses a cache that is damaged or from another GPU, driver or version, and then starts afresh.
            if (stored := kernel_file.read()) and kernels.deserialize(stored):
                self._saved = stored
            if self._config.set_runtime_cache(kernels):
                self._kernels = kernels

    def create(self) -> Any:
        """Return a new execution context."""
        arguments = [] if self._config is None else [self._config]
        if (context := self._engine.create_execution_context(*arguments)) is None:
            raise failure("TensorRT could not make an execution context")
        return context

    def save_kernels(self) -> None:
        """Store the kernels that have been compiled so far, if there are new ones."""
        if self._kernels is None or (serialized := self._kernels.serialize()) is None:
            return
        if (content := bytes(serialized)) != self._saved:
            self._kernel_file.write(content)
            self._saved = content
