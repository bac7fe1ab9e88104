import numpy as np
import pytest
import tensorflow as tf

from auramask_rt import AurartError
from auramask_rt.runtime.faces.recogniser import Recogniser, unit
from auramask_rt.runtime.models.sessions import open_session
from auramask_rt.train.targets.onnx_import import FrozenNetwork
from auramask_rt.train.targets.target import differentiable
from tests.helpers import public_data, write_recogniser


def test_values_and_gradients_agree_with_onnx_runtime(tmp_path):
    path = write_recogniser(tmp_path / "r.onnx")
    session = open_session(path)

    def reference(images):
        return session.run(None, {"image": images.transpose(0, 3, 1, 2)})[0]

    images = tf.constant(np.random.default_rng(0).random((2, 112, 96, 3), np.float32))
    with tf.GradientTape() as tape:
        tape.watch(images)
        embeddings = FrozenNetwork(path)(images)[0]
    assert embeddings.numpy() == pytest.approx(reference(images.numpy()), abs=1e-4)
    gradient = tape.gradient(embeddings, images).numpy()
    step = 0.02 * gradient / np.linalg.norm(gradient)
    rise = (reference(images.numpy() + step) - reference(images.numpy() - step)).sum() / 2
    assert rise == pytest.approx((gradient * step).sum(), rel=0.03)


def test_an_unknown_operator_is_named(tmp_path):
    with pytest.raises(AurartError, match=r"r\.onnx.*Softsign"):
        FrozenNetwork(write_recogniser(tmp_path / "r.onnx", last="Softsign"))


def test_a_network_that_comes_out_differently_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("keras.ops.sigmoid", lambda x: x * 9)
    with pytest.raises(AurartError, match="off by"):
        differentiable(Recogniser(write_recogniser(tmp_path / "r.onnx")))


@pytest.mark.parametrize("name", ["esp_mfn", "mfn_casia", "mfn_foamliu", "dlib_densenet"])
def test_real_recognisers_agree_with_onnx_runtime(name, astronaut):
    recogniser = Recogniser(public_data("models", f"{name}.onnx"))
    crop = astronaut[50:, 170:][: recogniser.size[1], : recogniser.size[0]]
    embedding = differentiable(recogniser)(tf.constant(crop[None] / np.float32(255))).numpy()[0]
    assert unit(embedding) == pytest.approx(recogniser.embed(crop), abs=1e-4)
