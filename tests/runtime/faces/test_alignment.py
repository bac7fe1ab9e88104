import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from auramask_rt.runtime.faces.alignment import CROP_TEMPLATE, crop_face, fit_similarity, transform


@given(degrees=st.floats(-180, 180), scale=st.floats(0.1, 20), shift=st.floats(-500, 500))
def test_a_moved_template_is_fitted_exactly(degrees, scale, shift):
    points = transform(CROP_TEMPLATE, cv2.getRotationMatrix2D((0, 0), degrees, scale)) + shift
    assert transform(points, fit_similarity(points, CROP_TEMPLATE)) == pytest.approx(CROP_TEMPLATE, abs=1e-6)


@given(degrees=st.floats(-180, 180), scale=st.floats(0.3, 5))
def test_a_crop_shows_the_right_place_at_any_scale(degrees, scale):
    coordinates = np.dstack(np.meshgrid(*[np.arange(1000, dtype=np.float32)] * 2))
    points = transform(CROP_TEMPLATE - 64, cv2.getRotationMatrix2D((0, 0), degrees, scale)) + 500
    cut = crop_face(coordinates, points, CROP_TEMPLATE, (128, 120))
    assert transform(cut.pixels[40, 90], cut.matrix) == pytest.approx([90, 40], abs=0.1)


def test_a_large_face_is_shrunk_without_aliasing():
    stripes = np.tile(np.array([0, 255], np.uint8), (1100, 550))
    assert np.ptp(crop_face(stripes, CROP_TEMPLATE * 8.1, CROP_TEMPLATE, (128, 128)).pixels) <= 2
