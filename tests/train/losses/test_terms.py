import cv2
import numpy as np
import pytest
import tensorflow as tf
from skimage.metrics import structural_similarity

from auramask_rt.runtime.defenses.face import NO_CHANGE, FaceDefense
from auramask_rt.runtime.defenses.keys import draw_key
from auramask_rt.runtime.faces.alignment import CROP_TEMPLATE, crop_face, resample
from auramask_rt.runtime.faces.compositing import apply_fields
from auramask_rt.train.losses.terms import field_losses, pair_similarities, paper_loss, past_margin, picture_losses
from auramask_rt.train.networks.imaging import composite, grey
from auramask_rt.train.recipe import Margin
from tests.helpers import difference


def losses_for(crops, changes):
    crops, changes = tf.constant(crops, tf.float32), tf.constant(changes, tf.float32)
    outputs = composite(crops, changes)
    losses = picture_losses(crops, outputs) | field_losses(crops, outputs, changes)
    return {name: float(value) for name, value in losses.items()}


@pytest.fixture
def crop(astronaut):
    return cv2.GaussianBlur(astronaut[56:184, 161:289], (0, 0), 1)


@pytest.fixture
def change(protector, crop):
    metadata = protector.backend.metadata
    outputs = protector.backend(FaceDefense(metadata).network_input(crop, draw_key(np.random.default_rng(0)))[None])
    return (outputs[0] - np.float32(NO_CHANGE)) * FaceDefense(metadata).field_steps


@pytest.mark.parametrize("scale", [1.3, 2.4, 6.5])
def test_a_recogniser_sees_at_full_size_what_it_saw_in_training(crop, change, scale):
    picture = cv2.resize(crop, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    aligned = crop_face(picture, CROP_TEMPLATE * scale, CROP_TEMPLATE, (128, 128))
    trained = composite(tf.constant(aligned.pixels[None] / np.float32(255)), tf.constant(change[None])).numpy()[0] * 255
    apply_fields(picture, change, aligned.matrix)
    applied = resample(picture, aligned.matrix, (128, 128))
    assert difference(applied, trained.round()).mean() < difference(applied, aligned.pixels).mean() / 4


@pytest.mark.parametrize(("name", "value"), [("fe", 0.2), ("fea", 0.3), ("feat", 0.3 - 0.32)])
def test_the_protection_losses_are_the_papers(name, value):
    assert float(paper_loss(name, tf.constant([0.5, -0.1]), 1 - 0.68)) == pytest.approx(value, abs=1e-6)


def test_ssim_is_scikit_images(crop, change):
    crops = tf.constant(crop[None] / np.float32(255))
    before, after = (grey(each).numpy()[0] for each in (crops, composite(crops, tf.constant(change[None]))))
    pair = (np.pad(each, 5, "reflect") for each in (before, after))
    expected = structural_similarity(*pair, data_range=1, gaussian_weights=True, use_sample_covariance=False)
    assert 1 - losses_for(crops, change[None])["ssim"] == pytest.approx(expected, abs=0.002)


def test_no_change_costs_nothing(crop):
    assert max(losses_for(crop[None] / 255, np.zeros((1, 128, 128, 4))).values()) < 1e-4


def test_a_line_is_a_worse_blemish_on_smooth_skin_than_in_texture(crop):
    line = np.zeros((1, 128, 128, 4))
    line[:, 45, 30:100, 3] = 0.03
    smooth, textured = (
        losses_for(each, line)["blemish"] for each in (np.full((1, 128, 128, 3), 0.5), crop[None] / 255)
    )
    assert smooth > 3 * textured


def test_only_what_faces_have_in_common_is_shared():
    flat, brighter = np.full((2, 128, 128, 3), 0.5), np.full((128, 128, 4), [0, 0, 0, 0.1])
    assert losses_for(flat, np.stack([brighter, brighter]))["shared"] == pytest.approx(0.01, rel=1e-3)
    assert losses_for(flat, np.stack([brighter, -brighter]))["shared"] == pytest.approx(0, abs=1e-8)


def test_the_margin_pushes_on_faces_that_still_match_and_spares_safe_ones():
    similarities = tf.constant([0.6, -0.4])
    with tf.GradientTape() as tape:
        tape.watch(similarities)
        loss = past_margin(similarities, Margin(weight=2))
    assert tape.gradient(loss, similarities).numpy() == pytest.approx([1, 0], abs=0.01)


def test_pairs_are_neighbours_in_a_batch():
    embeddings = tf.constant([[1.0, 0], [1, 0], [1, 0], [0, 1]])
    assert pair_similarities(embeddings).numpy().tolist() == [1, 0]
