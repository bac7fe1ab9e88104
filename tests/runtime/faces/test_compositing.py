import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from auramask_rt.runtime.faces.compositing import apply_fields, without_margins
from tests.helpers import difference


def uniform_change(*fields):
    return np.full((128, 128, 4), fields, np.float32)


def matrix_for(degrees, scale, centre):
    matrix = cv2.getRotationMatrix2D(centre, degrees, 1 / scale)
    matrix[:, 2] += np.subtract(63.5, centre)
    return matrix


@given(degrees=st.floats(-180, 180), scale=st.floats(0.05, 6), x=st.floats(-300, 800), y=st.floats(-300, 800))
def test_no_change_leaves_every_pixel_wherever_the_face_is(astronaut, degrees, scale, x, y):
    image = astronaut.copy()
    apply_fields(image, uniform_change(0, 0, 0, 0), matrix_for(degrees, scale, (x, y)))
    assert np.array_equal(image, astronaut)


@pytest.mark.parametrize("scale", [0.25, 1, 3])
def test_gain_and_offset_reach_the_face_only(scale):
    image = np.full((600, 600, 3), 100, np.uint8)
    apply_fields(image, uniform_change(0, 0, 0.1, 0.2), matrix_for(20, scale, (300, 300)))
    assert (image[295:305, 295:305] == 161).all()
    assert (image[:40] == 100).all()


def test_a_warp_moves_the_full_size_pixels_along_the_crops_axes(astronaut):
    image = astronaut.copy()
    apply_fields(image, uniform_change(1, 0, 0, 0), matrix_for(90, 3, (256, 256)))
    assert difference(image[100:400, 100:400], astronaut[103:403, 100:400]).max() == 0


@given(degrees=st.floats(-180, 180), scale=st.floats(0.61, 4))
def test_trimming_a_changes_empty_margins_leaves_its_effect(astronaut, degrees, scale):
    fields = np.zeros((128, 128, 4), np.float32)
    fields[30:110, 20:100] = cv2.blur(np.random.default_rng(0).normal(0, 0.3, (80, 80, 4)), (9, 9))
    whole, trimmed, matrix = astronaut.copy(), astronaut.copy(), matrix_for(degrees, scale, (256, 256))
    apply_fields(whole, fields, matrix)
    apply_fields(trimmed, *without_margins(fields, matrix))
    assert difference(whole, trimmed).sum() < difference(whole, astronaut).sum() / 20
