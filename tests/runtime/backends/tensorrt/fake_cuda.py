"""Stand-ins for cuda-bindings and PyCUDA. They test our logic, and say nothing about a real GPU."""

import ctypes
import threading
from enum import Enum
from types import SimpleNamespace

import numpy as np

Status = Enum("Status", "cudaSuccess cudaErrorMemoryAllocation cudaErrorStreamCaptureInvalidated")
OK = (Status.cudaSuccess,)


class FakeCuda:
    """Like a real stream, each of these does its work only when it is waited for."""

    def __init__(self):
        self.memory, self.streams, self.recordings, self.graphs = {}, {}, {}, {}
        self.allocations_left, self.launches, self.can_capture = 99, 0, True
        self.before_waiting = lambda: None
        self.thread = threading.local()

    def queue(self, stream, work):
        self.recordings.get(stream, self.streams[stream]).append(work)
        return OK

    def _allocate(self, size):
        if not self.allocations_left:
            return Status.cudaErrorMemoryAllocation, 0
        self.allocations_left -= 1
        block = ctypes.create_string_buffer(size)
        self.memory[ctypes.addressof(block)] = block
        return *OK, ctypes.addressof(block)

    def _free(self, address):
        del self.memory[address]
        return OK

    def _copy(self, to, source, size, _kind, stream):
        return self.queue(stream, lambda: ctypes.memmove(to, source, size))

    def _new_stream(self, _flags=None):
        self.streams[len(self.streams) + 1] = []
        return *OK, len(self.streams)

    def _wait(self, stream):
        self.before_waiting()
        while self.streams[stream]:
            self.streams[stream].pop(0)()
        return OK

    def _end_capture(self, stream):
        recorded = self.recordings.pop(stream)
        return (*OK, recorded) if self.can_capture else (Status.cudaErrorStreamCaptureInvalidated, None)

    def _instantiate(self, recorded, _flags):
        self.graphs[id(recorded)] = recorded
        return *OK, id(recorded)

    def _launch(self, graph, stream):
        self.launches += 1
        self.streams[stream] += self.graphs[graph]
        return OK

    def as_bindings(self):
        self.is_current = lambda: True
        return SimpleNamespace(
            cudaError_t=Status,
            cudaMemcpyKind=SimpleNamespace(cudaMemcpyHostToDevice=1, cudaMemcpyDeviceToHost=2),
            cudaStreamCaptureMode=SimpleNamespace(cudaStreamCaptureModeThreadLocal=1),
            cudaStreamNonBlocking=1,
            cudaGetDeviceProperties=lambda _: (*OK, SimpleNamespace(name=b"Fake GPU")),
            cudaGetLastError=lambda: OK,
            cudaStreamCreateWithFlags=self._new_stream,
            cudaStreamDestroy=lambda _: OK,
            cudaMalloc=self._allocate,
            cudaMallocHost=self._allocate,
            cudaFree=self._free,
            cudaFreeHost=self._free,
            cudaMemcpyAsync=self._copy,
            cudaStreamSynchronize=self._wait,
            cudaStreamBeginCapture=lambda stream, _mode: self.recordings.update({stream: []}) or OK,
            cudaStreamEndCapture=self._end_capture,
            cudaGraphInstantiate=self._instantiate,
            cudaGraphLaunch=self._launch,
            cudaGraphDestroy=lambda _: OK,
            cudaGraphExecDestroy=lambda graph: self.graphs.pop(graph) and OK,
        )

    def as_pycuda(self):
        cuda = self
        self.is_current = lambda: getattr(self.thread, "depth", 0) > 0

        class Allocation:
            def __init__(self, size):
                assert cuda.is_current()
                status, self.address = cuda._allocate(size)
                if status != Status.cudaSuccess:
                    raise MemoryError(status.name)

            def __int__(self):
                return self.address

            def free(self):
                cuda._free(self.address)

        def pinned(shape, dtype):
            allocation = Allocation(int(np.prod(shape)) * dtype.itemsize)
            allocation.__array_interface__ = {"shape": shape, "typestr": dtype.str, "data": (int(allocation), False)}
            return np.asarray(allocation)

        def stream():
            handle = self._new_stream()[1]
            return SimpleNamespace(handle=handle, synchronize=lambda: self._wait(handle))

        def step(by):
            self.thread.depth = getattr(self.thread, "depth", 0) + by

        context = SimpleNamespace(push=lambda: step(1), pop=lambda: step(-1))
        return SimpleNamespace(
            Error=MemoryError,
            init=lambda: None,
            Device=lambda _: SimpleNamespace(name=lambda: "Fake GPU", retain_primary_context=lambda: context),
            Stream=stream,
            pagelocked_empty=pinned,
            mem_alloc=Allocation,
            memcpy_htod_async=lambda to, host, s: self._copy(to, host.ctypes.data, host.nbytes, 1, s.handle),
            memcpy_dtoh_async=lambda host, at, s: self._copy(host.ctypes.data, at, host.nbytes, 2, s.handle),
        )
