import cv2
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from auramask_rt import LOOKS, AurartError
from auramask_rt.runtime.looks import FILTERS, load_look
from tests.helpers import difference


def error_against_pilgram(name, image):
    return difference(load_look(name)(image), FILTERS[name](Image.fromarray(image)))


def test_there_are_forty():
    assert len(LOOKS) == 40


@pytest.mark.parametrize("name", LOOKS)
@pytest.mark.parametrize("size", [(512, 512), (333, 701), (1001, 17), (3, 211)])
def test_a_photo_comes_out_as_from_pilgram(name, size, astronaut):
    error = error_against_pilgram(name, cv2.resize(astronaut, size))
    assert error.mean() < 1
    assert error.max() <= 12


@pytest.mark.parametrize("name", LOOKS)
@example(height=20, width=20, turned=False, seed=0)
@example(height=48, width=48, turned=False, seed=0)
@given(height=st.integers(1, 70), width=st.integers(30, 70), turned=st.booleans(), seed=st.integers(0, 99))
def test_any_colours_in_any_shape_come_out_as_from_pilgram(name, height, width, turned, seed):
    noise = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    assert error_against_pilgram(name, noise.transpose(1, 0, 2) if turned else noise).mean() < 1


def test_an_unknown_look_lists_the_known():
    with pytest.raises(AurartError, match=r"'mon'.*moon"):
        load_look("mon")


@pytest.mark.parametrize("name", LOOKS)
def test_a_look_is_taken_for_grey_only_if_it_leaves_no_colour(name):
    noise = np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)
    assert load_look(name).is_grey == (not np.ptp(load_look(name)(noise), axis=2).any())


@given(look=st.sampled_from(LOOKS), left=st.integers(0, 500), top=st.integers(0, 300), side=st.integers(1, 200))
def test_a_part_gets_what_it_gets_in_the_whole_picture(astronaut, look, left, top, side):
    picture, window = astronaut[:400], np.s_[top : top + side, left : left + side]
    assert np.array_equal(
        load_look(look).part(picture[window], (400, 512), (left, top)), load_look(look)(picture)[window]
    )


@pytest.mark.parametrize("strength", [0, 0.3, 1])
def test_a_looks_strength_mixes_it_with_the_pictures_own_colours(astronaut, strength):
    expected = strength * load_look("sutro")(astronaut).astype(float) + (1 - strength) * astronaut
    assert np.abs(load_look("sutro", strength)(astronaut) - expected).max() <= 0.51
    assert np.array_equal(load_look("none", strength)(astronaut), astronaut)
