import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import structural_similarity

from auramask_rt import AurartError, Face
from auramask_rt.evaluate.detection.counts import score_scene
from auramask_rt.evaluate.quality.measures import ssim
from auramask_rt.runtime.faces.recogniser import Recogniser, match_threshold, shared_mean, unit
from tests.helpers import write_recogniser


@given(seed=st.integers(0, 99), noise=st.floats(0, 60))
def test_ssim_is_scikit_images(astronaut, seed, noise):
    clean = astronaut[60:172, 170:282]
    noisy = np.clip(np.random.default_rng(seed).normal(clean, noise), 0, 255).astype(np.uint8)
    expected = structural_similarity(clean, noisy, channel_axis=2, gaussian_weights=True, use_sample_covariance=False)
    assert ssim(clean, noisy) == pytest.approx(expected, abs=1e-5)


def test_the_threshold_accepts_one_stranger_in_a_thousand():
    strangers = unit(np.random.default_rng(0).normal(size=(500, 32)))
    threshold = match_threshold(np.repeat(strangers, 2, axis=0), np.repeat(np.arange(500), 2))
    assert np.mean((strangers @ strangers.T)[np.triu_indices(500, 1)] > threshold) == pytest.approx(0.001, rel=0.05)


def test_a_mean_is_taken_off_only_where_it_dominates():
    spread = np.random.default_rng(0).normal(size=(50, 32))
    assert not shared_mean(unit(spread + 0.5)).any()
    assert np.linalg.norm(shared_mean(unit(spread + 20))) > 0.99


def test_finds_on_small_or_ignored_faces_are_neither_true_nor_false():
    boxes = np.array([[0, 0, 40, 40], [50, 0, 90, 40], [100, 0, 110, 10], [200, 0, 240, 40]], float)
    finds = [
        Face(box, None, score)
        for box, score in zip([*boxes[[0, 2, 3]], boxes[0] + 500], (0.9, 0.8, 0.7, 0.6), strict=True)
    ]
    true, false = score_scene(finds, boxes, np.array([False, False, False, True]))
    assert (true.tolist(), false.tolist()) == ([0.9, 0], [0.6])


def test_a_recogniser_needs_its_template(tmp_path):
    write_recogniser(tmp_path / "r.onnx").with_suffix(".json").unlink()
    with pytest.raises(AurartError, match=r"r\.json: .*template"):
        Recogniser(tmp_path / "r.onnx")
