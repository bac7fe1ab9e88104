"""Exports the face detector's networks as ONNX, with YuNet's input and outputs."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import keras
import numpy as np
import onnx
import tensorflow as tf

from auramask_rt.export.convert import convert
from auramask_rt.export.faces import BUNDLED_FACES
from auramask_rt.export.int8 import quantised_detector
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.detector import PROPOSAL_SUFFIXES, proposal_path
from auramask_rt.runtime.faces.detector_settings import METADATA_KEY, DetectorSettings
from auramask_rt.runtime.faces.yunet import OUTPUTS, STRIDES
from auramask_rt.runtime.files import atomic_path
from auramask_rt.runtime.media.folders import find_photos, photos_in
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.runtime.models.sessions import open_session
from auramask_rt.train.detector.network import BOX, LANDMARKS, NAME, SCORE, load_detector

TOLERANCE = 0.001
CALIBRATION_PHOTOS, CALIBRATION_SIZE = 64, (320, 256)
# Chosen for the bundled weights on their held-out scenes. They are a fair start for others from the same recipe.
TUNED_SETTINGS = DetectorSettings(
    proposal_score=0.4,
    tentative_score=0.56,
    confident_score=0.88,
    upright_score=0.95,
    nested_score=0.8,
    tracking_score=0.45,
    new_track_score=0.7,
    small_face_penalty=0.9,
    search_turns=True,
)


def export_detector(
    source: Path, output: Path, scenes: Path | None = None, proposals: Path | None = None, **thresholds: float
) -> float:
    """Write the `.keras` detector `source` as ONNX, and return its largest difference from Keras.

    The network and its thresholds go to `output`, and the proposal detector to the `proposal_path` of that.

    Args:
        scenes: a folder of photos on which to calibrate the proposal detector for INT8. Without it, that stays FP32.
        proposals: another `.keras` detector to propose the faces that `source` refines. By default `source` does both.
        thresholds: fields of `DetectorSettings`, in place of the bundled detector's.
    """
    refinement, proposal = load_detector(source), load_detector(proposals or source)
    settings = replace(TUNED_SETTINGS if refinement.name == NAME else DetectorSettings(), **thresholds)  # type: ignore[arg-type]
    calibration = _calibration_planes(photos_in([scenes])) if scenes else None
    with atomic_path(output) as partial:
        proposer, proposal_error = _checked_graph(proposal, proposals or source, partial)
        refiner, refinement_error = _checked_graph(refinement, source, partial)
        onnx.helper.set_model_props(refiner, {METADATA_KEY: settings.to_json()})
        onnx.save(refiner, partial)
        with atomic_path(proposal_path(output)) as beside:
            onnx.save(quantised_detector(proposer, calibration) if calibration else proposer, beside)
        for suffix in PROPOSAL_SUFFIXES[1:]:
            output.with_suffix(suffix).unlink(missing_ok=True)  # it is of the weights that are being replaced
    return max(proposal_error, refinement_error)


def _checked_graph(network: keras.Model, source: Path, scratch: Path) -> tuple[onnx.ModelProto, float]:
    """The network's graph and its largest difference from Keras, for which it is run from the file `scratch`."""
    crops = np.array([read_photo(path).pixels for path in find_photos(BUNDLED_FACES)], np.float32)

    def run(planes: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = {}
        for stride, grid in zip(STRIDES, network(tf.transpose(planes, (0, 2, 3, 1)), training=False), strict=True):
            cells = tf.reshape(grid, (tf.shape(grid)[0], -1, LANDMARKS.stop))
            # YuNet's score is the geometric mean of two outputs, so one serves as both.
            outputs[f"cls_{stride}"] = outputs[f"obj_{stride}"] = tf.sigmoid(cells[:, :, SCORE])
            outputs[f"bbox_{stride}"], outputs[f"kps_{stride}"] = cells[:, :, BOX], cells[:, :, LANDMARKS]
        return outputs

    expected = run(crops.transpose(0, 3, 1, 2))
    # YuNet takes BGR. Turning the first kernel round costs nothing at run time.
    kernel = next(layer.kernel for layer in network.layers if hasattr(layer, "kernel"))
    kernel.assign(kernel.numpy()[:, :, ::-1])
    model = convert(run, tf.TensorSpec((None, 3, None, None), tf.float32, "input"), source)
    onnx.save(model, scratch)
    results = open_session(scratch).run(OUTPUTS, {"input": crops[..., ::-1].transpose(0, 3, 1, 2)})
    error = max(float(np.abs(result - expected[name]).max()) for name, result in zip(OUTPUTS, results, strict=True))
    if not error <= TOLERANCE:
        raise AurartError(f"{source}: not exported, since the graph's output differs from Keras's by {error:.2g}")
    return model, error


def _calibration_planes(paths: list[Path]) -> Iterator[np.ndarray]:
    for path in paths[:: max(len(paths) // CALIBRATION_PHOTOS, 1)]:
        small = cv2.resize(read_photo(path).pixels, CALIBRATION_SIZE, interpolation=cv2.INTER_AREA)
        yield small[..., ::-1].transpose(2, 0, 1).astype(np.float32)
