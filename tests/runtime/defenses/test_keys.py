import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from auramask_rt import AurartError, Protector
from auramask_rt.runtime.defenses.keys import draw_key, key_source
from tests.helpers import difference


def test_two_runs_change_a_face_in_different_ways(astronaut):
    protector = Protector(backend="onnxruntime")
    first, second = (protector.protect(astronaut).image for _ in range(2))
    assert difference(first, second).sum() > difference(first, protector.look(astronaut)).sum() / 4


def test_a_seed_repeats_a_run_and_another_seed_does_not(protector, astronaut):
    same, other = (Protector(backend="onnxruntime", seed=seed).protect(astronaut).image for seed in (0, 1))
    assert np.array_equal(same, protector.protect(astronaut).image)
    assert not np.array_equal(same, other)


@given(st.integers(0, 2**70), st.integers(1, 400), st.integers(1, 400))
def test_under_one_seed_two_pictures_still_get_two_keys(seed, height, width):
    dark, light = (draw_key(key_source(seed, np.full((height, width, 3), level, np.uint8))) for level in (0, 1))
    assert not np.array_equal(dark, light)


def test_a_negative_seed_is_refused():
    with pytest.raises(AurartError, match="seed"):
        Protector(seed=-1)
