"""Stand-ins for CUDA and for TensorRT's runtime. They test our logic, and say nothing about a real GPU."""

import ctypes
import json
import sys
from enum import Enum
from types import SimpleNamespace

import numpy as np
import onnxruntime

from auramask_rt.runtime.backends import tensorrt
from auramask_rt.runtime.protector import BUNDLED_DEFENSES

Status = Enum("Status", "cudaSuccess cudaErrorMemoryAllocation")


class FakeGpu:
    """Like a real stream, it does queued work only when it is waited for."""

    def __init__(self, monkeypatch):
        self.memory, self.queue, self.builds, self.gain, self.allocations_left = {}, [], 0, 1.0, 99
        self.session = onnxruntime.InferenceSession(BUNDLED_DEFENSES["face-et"])
        description = json.loads(self.session.get_modelmeta().custom_metadata_map["aurart"])
        self.plan = json.dumps({"aurart": description}).encode()
        ok = (Status.cudaSuccess,)
        cuda = SimpleNamespace(
            cudaError_t=Status,
            cudaMemcpyKind=SimpleNamespace(cudaMemcpyHostToDevice=1, cudaMemcpyDeviceToHost=2),
            cudaGetDevice=lambda: (*ok, 0),
            cudaGetDeviceProperties=lambda _: (*ok, SimpleNamespace(name=b"Fake GPU")),
            cudaStreamCreate=lambda: (*ok, 7),
            cudaStreamDestroy=lambda _: ok,
            cudaMalloc=self._allocate,
            cudaMallocHost=self._allocate,
            cudaFree=lambda address: self.memory.pop(address) and ok,
            cudaFreeHost=lambda address: self.memory.pop(address) and ok,
            cudaMemcpyAsync=lambda *copy: self.queue.append(lambda: ctypes.memmove(*copy[:3])) or ok,
            cudaStreamSynchronize=self._wait,
        )
        runtime = SimpleNamespace(deserialize_cuda_engine=self._load)
        trt = SimpleNamespace(Runtime=lambda _: runtime, uint8=np.uint8, float32=np.float32)
        monkeypatch.setitem(sys.modules, "cuda.bindings.runtime", cuda)
        monkeypatch.setattr("auramask_rt.runtime.backends.cuda.require_extra", lambda *_: None)
        monkeypatch.setattr("auramask_rt.runtime.backends.installed_libraries", lambda: ["tensorrt"])
        monkeypatch.setattr(tensorrt, "load_tensorrt", lambda: (trt, None))
        monkeypatch.setattr(tensorrt, "library_version", lambda: "fake 1.0")
        monkeypatch.setattr(tensorrt, "build_engine", self._build)

    def _allocate(self, size):
        if not self.allocations_left:
            return Status.cudaErrorMemoryAllocation, 0
        self.allocations_left -= 1
        block = ctypes.create_string_buffer(size)
        self.memory[ctypes.addressof(block)] = block
        return Status.cudaSuccess, ctypes.addressof(block)

    def _wait(self, _stream):
        while self.queue:
            self.queue.pop(0)()
        return (Status.cudaSuccess,)

    def _build(self, _path):
        self.builds += 1
        return self.plan

    def _load(self, plan):
        if not plan.startswith(b"{"):
            return None
        addresses, shapes = {}, {}

        def infer():
            crops = np.ndarray(shapes["crops"], np.uint8, self.memory[addresses["crops"]])
            changes = self.session.run(None, {"crops": crops})[0] * np.float32(self.gain)
            np.ndarray(changes.shape, np.float32, self.memory[addresses["changes"]])[:] = changes

        context = SimpleNamespace(
            set_tensor_address=lambda name, address: not addresses.update({name: address}),
            set_input_shape=lambda name, shape: not shapes.update({name: shape}),
            execute_async_v3=lambda _: not self.queue.append(infer),
        )
        return SimpleNamespace(
            name=plan.decode(),
            create_execution_context=lambda: context,
            get_tensor_shape={"crops": (-1, 128, 128, 3), "changes": (-1, 128, 128, 4)}.get,
            get_tensor_dtype={"crops": np.uint8, "changes": np.float32}.get,
        )
