"""A stand-in for TensorRT's runtime, on a stand-in for CUDA. It tests our logic, and says nothing about a real GPU."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import onnxruntime

from auramask_rt.runtime.backends import tensorrt
from auramask_rt.runtime.protector import BUNDLED_DEFENSES
from tests.runtime.backends.fake_cuda import FakeCuda


class FakeGpu(FakeCuda):
    def __init__(self, monkeypatch, library="cuda.bindings", rtx=False):
        super().__init__()
        self.builds, self.error, self.strategies = 0, 0, []
        self.session = onnxruntime.InferenceSession(BUNDLED_DEFENSES["face-et"])
        metadata = json.loads(self.session.get_modelmeta().custom_metadata_map["aurart"])
        self.plan = json.dumps({"aurart": metadata}).encode()
        trt = SimpleNamespace(Runtime=lambda _: SimpleNamespace(deserialize_cuda_engine=self.load), uint8=np.uint8)
        if rtx:
            trt.CudaGraphStrategy = SimpleNamespace(WHOLE_GRAPH_CAPTURE="whole")
        if library == "pycuda":
            monkeypatch.setitem(sys.modules, "pycuda.driver", self.as_pycuda())
        else:
            monkeypatch.setitem(sys.modules, "cuda.bindings.runtime", self.as_bindings())
        monkeypatch.setattr("auramask_rt.runtime.backends.tensorrt.devices.is_installed", lambda name: name == library)
        monkeypatch.setattr("auramask_rt.runtime.backends.installed_libraries", lambda: ["tensorrt"])
        monkeypatch.setattr(tensorrt, "load_tensorrt", lambda: (trt, None))
        monkeypatch.setattr(tensorrt, "library_version", lambda: "fake 1.0")
        monkeypatch.setattr(tensorrt, "build_engine", self._build)

    def _build(self, _path):
        self.builds += 1
        return self.plan

    def load(self, plan):
        if not plan.startswith(b"{"):
            return None
        return SimpleNamespace(
            name=plan.decode(),
            num_io_tensors=2,
            create_runtime_config=SimpleNamespace,
            create_execution_context=self.context,
            get_tensor_name=["images", "outputs"].__getitem__,
            get_tensor_shape={"images": (-1, 128, 128, 4), "outputs": (-1, 128, 128, 4)}.get,
            get_tensor_dtype=lambda _: np.uint8,
        )

    def context(self, config=None):
        self.strategies.append(config and config.cuda_graph_strategy)
        addresses, shapes = {}, {}

        def execute(stream):
            assert self.is_current()
            shape = shapes["images"]

            def infer():
                assert shapes["images"] == shape, "a graph outlived its shape"
                images = np.ndarray(shape, np.uint8, self.memory[addresses["images"]])
                outputs = self.session.run(None, {"images": images})[0] + np.uint8(self.error)
                np.ndarray(outputs.shape, np.uint8, self.memory[addresses["outputs"]])[:] = outputs

            return bool(self.queue(stream, infer))

        return SimpleNamespace(
            set_tensor_address=lambda name, address: not addresses.update({name: address}),
            set_input_shape=lambda name, shape: not shapes.update({name: shape}),
            execute_async_v3=execute,
        )
