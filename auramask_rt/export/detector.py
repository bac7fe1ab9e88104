"""The face detector as ONNX, with YuNet's input and outputs."""

from pathlib import Path

import cv2
import numpy as np
import onnx
import tensorflow as tf

from auramask_rt.export.convert import convert
from auramask_rt.export.faces import BUNDLED_FACES
from auramask_rt.export.int8 import quantised_detector
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.detector import scout_path
from auramask_rt.runtime.faces.yunet import OUTPUTS, STRIDES
from auramask_rt.runtime.files import atomic_path
from auramask_rt.runtime.media.folders import find_photos, photos_in
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.runtime.models.sessions import open_session
from auramask_rt.train.detector.network import BOX, LANDMARKS, NAME, SCORE
from auramask_rt.train.storage.keras_file import load_network

TOLERANCE = 0.001
CALIBRATION_PHOTOS, CALIBRATION_SIZE = 64, (320, 256)


def export_detector(source: Path, output: Path) -> float:
    """Write the `.keras` detector as ONNX and return its largest difference from Keras."""
    network = load_network(source)
    if network.name != NAME:
        raise AurartError(f"{source}: not a network from `aurart detector train`")
    # YuNet takes BGR. Turning the first kernel round costs nothing at run time.
    first = next(layer for layer in network.layers if hasattr(layer, "kernel"))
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
    first.kernel.assign(first.kernel.numpy()[:, :, ::-1])
    model = convert(run, tf.TensorSpec((None, 3, None, None), tf.float32, "input"), source)
    with atomic_path(output) as partial:
        onnx.save(model, partial)
        results = open_session(partial).run(OUTPUTS, {"input": crops[..., ::-1].transpose(0, 3, 1, 2)})
        error = max(float(np.abs(result - expected[name]).max()) for name, result in zip(OUTPUTS, results, strict=True))
        if not error <= TOLERANCE:
            raise AurartError(f"{output}: not written, since its output differs from Keras's by {error:.2g}")
        scout_path(output).unlink(missing_ok=True)  # it is of the weights that are being replaced
    return error


def export_scout(detector: Path, photos: Path) -> Path:
    """An INT8 copy beside the ONNX `detector`, calibrated on `photos`, which `Detector` then searches with."""
    paths = photos_in([photos])
    chosen = (read_photo(path).pixels for path in paths[:: max(len(paths) // CALIBRATION_PHOTOS, 1)])
    small = (cv2.resize(each, CALIBRATION_SIZE, interpolation=cv2.INTER_AREA) for each in chosen)
    planes = (each[..., ::-1].transpose(2, 0, 1).astype(np.float32) for each in small)
    with atomic_path(scout_path(detector)) as partial:
        onnx.save(quantised_detector(onnx.load(detector), planes), partial)
    return scout_path(detector)
