import json

import numpy as np
import onnx
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from auramask_rt.export.recogniser import axis_emphasis
from auramask_rt.export.recogniser_graphs import gradient_graph
from auramask_rt.runtime.backends import open_backend
from auramask_rt.runtime.faces.recogniser import BUNDLED_RECOGNISER, Recogniser, gradient_path, unit
from auramask_rt.train.networks.recogniser import folded_weights
from auramask_rt.train.recogniser.training import load_recogniser
from tests.helpers import ROOT, SAMPLES, aurart, logged

STORED = ROOT / "train" / "recogniser.keras"


@pytest.mark.parametrize("live_teachers", [False, True])
def test_a_student_comes_nearer_to_its_teacher(tmp_path, live_teachers):
    recipe = {"data": [str(SAMPLES)], "teachers": {"bundled": 1}, "live_teachers": live_teachers, "attack_steps": 1}
    (tmp_path / "r.json").write_text(json.dumps(recipe | {"batch_size": 4, "steps": 12, "morph_share": 0}))
    assert aurart("recogniser", "train", tmp_path / "r.json", "-o", tmp_path / "r.keras").exit_code == 0
    losses = logged(tmp_path / "r.run")["training/loss"]
    assert np.mean(losses[-4:]) < losses[0] - 0.3


def test_a_student_that_goes_on_with_other_faces_keeps_its_axes(tmp_path):
    recipe = {"data": [str(SAMPLES)], "teachers": {"bundled": 1}, "start_from": str(STORED)}
    (tmp_path / "r.json").write_text(json.dumps(recipe | {"batch_size": 8, "steps": 1}))
    assert aurart("recogniser", "train", tmp_path / "r.json", "-o", tmp_path / "r.keras").exit_code == 0
    # Two faces have one principal component. Unrotated, it is the first axis, and the loss is about 1.
    assert logged(tmp_path / "r.run")["training/loss"][0] < 0.7


def test_the_written_backward_pass_is_tensorflows(tmp_path):
    network, random = load_recogniser(STORED), np.random.default_rng(0)
    image, direction = (
        tf.constant(random.random((2, 96, 96, 3), np.float32)),
        random.standard_normal((2, 256), np.float32),
    )
    emphasis = random.uniform(0.2, 5, 256).astype(np.float32)
    with tf.GradientTape() as tape:
        tape.watch(image)
        raw = network(image)
        product = tf.reduce_sum(raw / tf.stop_gradient(tf.norm(raw, axis=1, keepdims=True)) * direction * emphasis)
    expected = tape.gradient(product, image).numpy().transpose(0, 3, 1, 2)
    onnx.save(gradient_graph(folded_weights(network), emphasis), tmp_path / "g.onnx")
    with open_backend(tmp_path / "g.onnx", "onnxruntime") as graph:
        found = graph.run({"image": image.numpy().transpose(0, 3, 1, 2).copy(), "direction": direction})["gradient"]
    assert np.linalg.norm(found - expected) < 1e-4 * np.linalg.norm(expected)


@given(st.integers(0, 99))
def test_the_emphasis_evens_out_the_axes_and_spares_an_unused_one(seed):
    embeddings = unit(np.random.default_rng(seed).normal(size=(500, 4)) * [3, 2, 1, 0])
    emphasis = axis_emphasis(embeddings)
    assert (np.diff(emphasis) > 0).all()
    assert emphasis[-1] < 20 * emphasis[0]
    assert np.mean(embeddings**2 @ emphasis) == pytest.approx(1)


def test_an_export_of_the_stored_weights_is_the_bundled_recogniser(astronaut, tmp_path, monkeypatch):
    command = ("recogniser", "export", STORED, "--people", SAMPLES, "-o", tmp_path / "r.onnx")
    assert "needs the faces of 100 people, and it has 2" in aurart(*command).stderr
    monkeypatch.setattr("auramask_rt.export.recogniser.FEWEST_PEOPLE", 2)
    monkeypatch.setattr("auramask_rt.export.recogniser.match_threshold", lambda *_: 0.25)
    assert aurart(*command).exit_code == 0
    ours, bundled, crop = Recogniser(tmp_path / "r.onnx"), Recogniser(BUNDLED_RECOGNISER), astronaut[80:176, 177:273]
    assert (ours.stated_threshold, gradient_path(ours.path).exists()) == (0.25, True)
    assert unit(ours.embed(crop)) @ bundled.embed(crop) > 0.9999
