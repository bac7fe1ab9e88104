"""DeepFace's real architectures, with generated weights."""

import os
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from deepface.modules import modeling, representation

from auramask_rt import AurartError
from auramask_rt.evaluate.judges.deepface import MODELS
from auramask_rt.evaluate.judges.loading import open_recogniser
from auramask_rt.evaluate.judges.mtcnn import Mtcnn
from auramask_rt.train.targets.target import differentiable

BUILDERS = {
    "ArcFace": (112, lambda module: module.base_model()),
    "VGG-Face": (224, lambda module: module.VggFaceDescriptor(module.VggFaceBaseModel(include_top=False))),
    "Facenet": (160, lambda module: module.InceptionResNetV1(128)),
    "Facenet512": (160, lambda module: module.InceptionResNetV1(512)),
}


def write_generated(name, home):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    module, constant = MODELS[name]
    side, build = BUILDERS[name]
    network = build(import_module(f"deepface.models.facial_recognition.pytorch.{module}"))
    for layer in network.modules():
        # At torch's defaults a deep network gives nearly one embedding for every picture.
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
        if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm):
            layer.momentum = 1

    class ChannelsLast(torch.nn.Sequential):
        def forward(self, images):
            return super().forward(images.permute(0, 3, 1, 2))

    with torch.no_grad():
        ChannelsLast(network)(torch.rand(2 if name == "VGG-Face" else 6, side, side, 3))
    address = getattr(import_module(f"deepface.models.facial_recognition.onnx.{module}"), constant)[0]
    path = home / ".deepface" / "weights" / Path(address).name
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"input_names": ["input"], "dynamic_axes": {"input": {0: "batch"}}, "dynamo": False}
    torch.onnx.export(ChannelsLast(network).eval(), torch.rand(1, side, side, 3), path, **options)
    return path


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("name", "threshold"), [("ArcFace", 0.32), ("VGG-Face", 0.32), ("Facenet", 0.6), ("Facenet512", 0.7)]
)
def test_our_embedding_is_deepfaces_own_as_a_judge_and_as_a_target(astronaut, tmp_path, monkeypatch, name, threshold):
    monkeypatch.setenv("DEEPFACE_HOME", str(tmp_path))
    weights = write_generated(name, tmp_path)
    monkeypatch.setenv("DEEPFACE_BACKEND_ENGINE", "onnx")
    monkeypatch.setattr(modeling, "cached_models", {task: {} for task in modeling.AVAILABLE_MODELS}, raising=False)
    found = representation.represent(astronaut[..., ::-1].copy(), name, detector_backend="mtcnn", l2_normalize=True)
    theirs = max(found, key=lambda each: each["face_confidence"])["embedding"]
    # DeepFace seeks faces inside a black border, which moves MTCNN's box a little.
    bordered = np.pad(astronaut, ((256, 256), (256, 256), (0, 0)))
    recogniser, face = (
        open_recogniser(name.lower()),
        Mtcnn()(bordered)[0].transformed(np.array([[1, 0, -256], [0, 1, -256]])),
    )
    assert recogniser.threshold == threshold
    error = np.linalg.norm(recogniser.embed_face(astronaut, face) - theirs)
    assert error < np.linalg.norm(recogniser.embed_face(astronaut[..., ::-1].copy(), face) - theirs) / 20
    differentiable(recogniser)  # raises unless Keras gives what ONNX Runtime does
    weights.unlink()


def test_using_deepface_leaves_keras_3_alone(monkeypatch, astronaut):
    assert Mtcnn()(astronaut)
    import tensorflow as tf

    assert "TF_USE_LEGACY_KERAS" not in os.environ
    assert tf.keras.__version__.startswith("3.")


def test_a_failed_download_says_which_file_to_put_where(tmp_path, monkeypatch):
    monkeypatch.setenv("DEEPFACE_HOME", str(tmp_path))
    monkeypatch.setattr("deepface.commons.weight_utils.ensure_source_is_reachable", lambda _: 1 / 0)
    with pytest.raises(
        AurartError, match=rf"Fetch https.*arcface_weights.onnx and put it at {tmp_path}/.deepface/weights"
    ):
        open_recogniser("ArcFace")
