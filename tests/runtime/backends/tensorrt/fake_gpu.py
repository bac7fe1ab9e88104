"""A stand-in for TensorRT's runtime, on a stand-in for CUDA. It tests our logic, and says nothing about a real GPU."""

import json
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from auramask_rt.runtime.backends.onnx_runtime import OnnxRuntimeBackend
from auramask_rt.runtime.backends.tensorrt import backend
from auramask_rt.runtime.backends.tensorrt.label import make_label
from tests.runtime.backends.tensorrt.fake_cuda import FakeCuda


class FakeGpu(FakeCuda):
    """Its plans are JSON that names an ONNX file, which ONNX Runtime then runs on the stand-in's memory."""

    def __init__(self, monkeypatch, library="cuda.bindings", rtx=False):
        super().__init__()
        self.builds, self.compilations, self.error, self.strategies = 0, 0, 0, []
        trt = SimpleNamespace(
            Runtime=lambda _: SimpleNamespace(deserialize_cuda_engine=self.load),
            TensorIOMode=SimpleNamespace(INPUT="input", OUTPUT="output"),
            nptype=lambda dtype: dtype,
        )
        if rtx:
            trt.CudaGraphStrategy = SimpleNamespace(WHOLE_GRAPH_CAPTURE="whole")
        if library == "pycuda":
            monkeypatch.setitem(sys.modules, "pycuda.driver", self.as_pycuda())
        else:
            monkeypatch.setitem(sys.modules, "cuda.bindings.runtime", self.as_bindings())
        monkeypatch.setattr("auramask_rt.runtime.backends.tensorrt.devices.is_installed", lambda name: name == library)
        monkeypatch.setattr("auramask_rt.runtime.backends.installed_libraries", lambda: ["tensorrt"])
        monkeypatch.setattr(backend, "load_tensorrt", lambda: (trt, None))
        monkeypatch.setattr(backend, "library_version", lambda: "fake 1.0")
        monkeypatch.setattr(backend, "build_engine", self.build)

    def build(self, path, label=None, with_metadata=True):
        self.builds += 1
        label = label or make_label(OnnxRuntimeBackend(path).properties if with_metadata else {}, "fake")
        return json.dumps({"path": str(path), "label": label}).encode()

    def load(self, plan):
        if not plan.startswith(b"{"):
            return None
        graph = OnnxRuntimeBackend(Path(json.loads(plan)["path"]))
        specs, max_batch = graph.inputs | graph.outputs, graph.settings.engine.max_batch
        return SimpleNamespace(
            name=json.loads(plan)["label"],
            num_io_tensors=len(specs),
            create_runtime_config=FakeRuntimeConfig,
            create_execution_context=partial(self.context, graph),
            get_tensor_name=list(specs).__getitem__,
            get_tensor_mode=lambda name: "input" if name in graph.inputs else "output",
            get_tensor_shape=lambda name: specs[name].shape_at(-1),
            get_tensor_dtype=lambda name: specs[name].dtype,
            get_tensor_profile_shape=lambda name, _: [specs[name].shape_at(batch) for batch in (1, 1, max_batch)],
        )

    def context(self, graph, config=None):
        self.strategies.append(config and config.cuda_graph_strategy)
        if config and not config.get_runtime_cache().serialize():
            self.compilations += 1
            config.get_runtime_cache().deserialize(b"kernels")
        specs, addresses, batches = graph.inputs | graph.outputs, {}, {}

        def shape_of(name):
            return specs[name].shape_at(batches.get(name) or max(batches.values(), default=1))

        def on_device(name):
            return np.ndarray(shape_of(name), specs[name].dtype, self.memory[addresses[name]])

        def execute(stream):
            assert self.is_current()
            queued_for = dict(batches)

            def infer():
                assert batches == queued_for, "a graph outlived its shape"
                for name, array in graph.run({name: on_device(name) for name in graph.inputs}).items():
                    on_device(name)[...] = array + np.uint8(self.error)

            return bool(self.queue(stream, infer))

        return SimpleNamespace(
            set_tensor_address=lambda name, address: not addresses.update({name: address}),
            set_input_shape=lambda name, shape: not batches.update({name: shape[0]}),
            get_tensor_shape=shape_of,
            execute_async_v3=execute,
        )


class FakeRuntimeCache:
    _content = b""

    def serialize(self):
        return self._content

    def deserialize(self, content):
        if content == b"kernels":
            self._content = content
        return content == b"kernels"


class FakeRuntimeConfig:
    cuda_graph_strategy = None

    def create_runtime_cache(self):
        return FakeRuntimeCache()

    def set_runtime_cache(self, cache):
        self._cache = cache
        return True

    def get_runtime_cache(self):
        return self._cache
