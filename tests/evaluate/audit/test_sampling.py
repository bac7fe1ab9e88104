import pytest
from hypothesis import given
from hypothesis import strategies as st

from auramask_rt import AurartError
from auramask_rt.evaluate.audit.sampling import sampled_pairs
from auramask_rt.runtime.media.clip import Frame, Span


def frames(count, duration):
    """Each frame's number stands in for its pixels."""
    return [Frame(number, Span(number * duration, (number + 1) * duration)) for number in range(count)]


def numbers(pairs):
    return [(original.pixels, copy.pixels) for original, copy in pairs]


@given(st.integers(1, 40), st.sampled_from([0, 1 / 240, 1 / 30, 2]))
def test_with_no_interval_every_frame_meets_its_own_original(count, duration):
    pairs = sampled_pairs(frames(count, duration), frames(count, duration), 0)
    assert numbers(pairs) == [(number, number) for number in range(count)]


def test_a_copy_with_another_frame_rate_is_paired_by_time():
    assert numbers(sampled_pairs(frames(60, 1 / 60), frames(20, 1 / 20), 0.25)) == [(0, 0), (15, 5), (30, 10), (45, 15)]
    assert numbers(sampled_pairs(frames(2, 0.5), frames(4, 0.25), 0)) == [(0, 0), (0, 1), (1, 2), (1, 3)]


@pytest.mark.parametrize(("originals", "copies"), [(60, 30), (30, 60), (30, 0), (0, 30)])
def test_a_copy_of_another_length_is_refused(originals, copies):
    with pytest.raises(AurartError, match="its original"):
        list(sampled_pairs(frames(originals, 1 / 30), frames(copies, 1 / 30), 0.25))
