import sys
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from skimage.metrics import structural_similarity

from auramask_rt import AurartError
from auramask_rt.evaluate.quality.perceptual import PerceptualDistance, feature_network
from auramask_rt.train.losses.optional import PERCEPTUAL_REPO, extra_losses
from auramask_rt.train.losses.terms import picture_losses
from auramask_rt.train.recipe import Aesthetics


@pytest.fixture
def pictures(astronaut):
    return astronaut[None, 60:156, 170:266] / np.float32(255), astronaut[None, 61:157, 170:266] / np.float32(255)


def value_and_slope(loss, looks, outputs):
    outputs = tf.constant(outputs)
    with tf.GradientTape() as tape:
        tape.watch(outputs)
        value = loss(tf.constant(looks), outputs)
    return float(value), tape.gradient(value, outputs).numpy()


def test_colour_ssim_is_scikit_images(pictures):
    options = {"channel_axis": -1, "gaussian_weights": True, "use_sample_covariance": False, "data_range": 1}
    expected = structural_similarity(pictures[0][0], pictures[1][0], **options, full=True)[1].mean()
    assert 1 - float(extra_losses(Aesthetics(ssim_rgb=1))["ssim_rgb"](*pictures)) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("ours", "path"), [("mae", "MeanAbsoluteError"), ("mse", "MeanSquaredError")])
def test_any_keras_loss_is_taken_by_its_path_and_ours_agree_with_it(pictures, ours, path):
    (loss,) = extra_losses(Aesthetics(custom={f"keras.losses.{path}": 1.0})).values()
    assert float(loss(*pictures)) == pytest.approx(float(picture_losses(*pictures)[ours]), rel=1e-4)


@pytest.mark.parametrize("path", ["nowhere.Loss", "keras.losses.Nothing", "os.getcwd", "not a path"])
def test_a_path_to_anything_else_is_refused(path):
    with pytest.raises(AurartError, match=f"aesthetics.custom: .*{path}"):
        extra_losses(Aesthetics(custom={path: 1.0}))


def test_the_perceptual_loss_is_the_reports_formula_on_other_weights(pictures, monkeypatch):
    try:
        ours, reported = feature_network(PERCEPTUAL_REPO), PerceptualDistance()
    except AurartError as error:
        pytest.skip(str(error))
    value, slope = value_and_slope(extra_losses(Aesthetics(perceptual=1))["perceptual"], *pictures)
    levels = [(each[0] * 255).round().astype(np.uint8) for each in pictures]
    monkeypatch.setattr("auramask_rt.evaluate.quality.perceptual.feature_network", lambda: ours)
    assert value == pytest.approx(PerceptualDistance()(*levels), rel=1e-3)
    assert value != pytest.approx(reported(*levels), rel=1e-2)
    assert np.isfinite(slope).all()


@pytest.mark.parametrize(("name", "sign"), [("lpips", 1), ("topiq", -1)])
def test_a_metric_in_torch_gives_tensorflow_its_value_and_its_slope(pictures, monkeypatch, name, sign):
    pytest.importorskip("torch")

    def metric(outputs, references):
        return ((outputs - references)[:, 0] ** 2).sum()

    metric.lower_better = sign > 0
    monkeypatch.setitem(sys.modules, "pyiqa", SimpleNamespace(create_metric=lambda *_, **__: metric, __spec__=True))
    value, slope = value_and_slope(tf.function(extra_losses(Aesthetics(**{name: 1}))[name]), *pictures)
    red = (pictures[1] - pictures[0]) * [1, 0, 0]
    assert value == pytest.approx((sign < 0) + sign * np.sum(red**2), rel=1e-4)
    assert slope == pytest.approx(2 * sign * red, abs=1e-5)
