"""Exports a face defense fused with a look and with compositing. What disagrees with the runtime is not written."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from auramask_rt.evaluate.quality.measures import output_psnr
from auramask_rt.export.faces import sample_frame
from auramask_rt.export.graphs.fused import fused_graph
from auramask_rt.export.writing import check_replaceable, save_graph
from auramask_rt.runtime.backends.onnx_runtime import OnnxRuntimeBackend
from auramask_rt.runtime.defenses import fingerprint
from auramask_rt.runtime.defenses.base import FaceRequest
from auramask_rt.runtime.defenses.face import FaceDefense
from auramask_rt.runtime.defenses.fused import MAX_SIDE
from auramask_rt.runtime.defenses.keys import draw_key
from auramask_rt.runtime.defenses.network import DefenseNetwork
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.alignment import CROP_SIZE
from auramask_rt.runtime.faces.face import Face
from auramask_rt.runtime.files import atomic_path
from auramask_rt.runtime.models.graphs import half_precision, read_graph
from auramask_rt.runtime.models.metadata import EngineSettings, Precision
from auramask_rt.runtime.protector import Protector

# On a face, the runtime's own change is about 28 dB from the look alone.
LOWEST_PSNR = 38


def export_fused(
    protector: Protector, size: tuple[int, int], output: Path, max_faces: int, precision: Precision
) -> float:
    """Write a fused graph for frames of `size` (width, height), and return its agreement with the runtime in dB."""
    check_replaceable(output, protector.defense)
    check_fusable(protector, size)
    network, source = read_graph(protector.defense)
    metadata = replace(source, kind="fused", look=protector.look.name, crop=size[::-1], max_faces=max_faces)
    metadata = replace(metadata, precision=precision, engine=EngineSettings(precision, max_batch=1))
    graph = fused_graph(half_precision(network) if precision == "fp16" else network, metadata)
    with atomic_path(output) as partial:
        save_graph(graph, metadata, partial)
        backend = DefenseNetwork(OnnxRuntimeBackend(partial))
        if (agreement := _agreement(protector, backend)) < LOWEST_PSNR:
            raise AurartError(f"{output}: not written. It agrees with the runtime to only {agreement:.1f} dB")
        save_graph(graph, replace(metadata, fingerprint=fingerprint.take(backend).hex()), partial)
    return agreement


def check_fusable(protector: Protector, size: tuple[int, int]) -> None:
    """Raise `AurartError` unless the protector's defense can go into a graph for frames of `size`."""
    if not isinstance(protector.backend.defense, FaceDefense) or protector.backend.metadata.precision != "fp32":
        raise AurartError(f"{protector.defense}: only a face defense in fp32 can be fused")
    if not all(CROP_SIZE <= side <= MAX_SIDE for side in size):
        raise AurartError(f"a fused frame's sides must be from {CROP_SIZE} to {MAX_SIDE} px")


def _agreement(protector: Protector, backend: DefenseNetwork) -> float:
    (frame, landmarks, side), key = sample_frame(backend.metadata.crop[::-1]), draw_key(np.random.default_rng(0))
    expected = protector.render(frame, [Face(np.array([0, 0, side, side]), landmarks, 1)], [key], steps=0)
    changes = backend.defense.plan(backend, frame, [FaceRequest(landmarks, key, protector.strength)])
    result = backend.defense.render(backend, frame, changes, protector.look)
    return output_psnr(result[:side, :side], expected[:side, :side])
