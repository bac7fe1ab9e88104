"""The measures of matching, on embeddings whose answers are known."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from auramask_rt.evaluate.verification.matching import MIN_PEOPLE, SEARCH_DEPTH, Matcher, can_calibrate
from auramask_rt.runtime.faces.recogniser import unit

COUNT = 100
PAIRS = [(Path(f"{person}_a"), Path(f"{person}_b")) for person in range(COUNT)]
PEOPLE = {photo: str(person) for person, pair in enumerate(PAIRS) for photo in pair}
AXES = np.eye(3 * COUNT + 1)


def at_cosine(cosine, towards, away):
    return cosine * towards + np.sqrt(1 - cosine**2) * away


def own_axis(person, side):
    return AXES[COUNT + 2 * person + side]


# A person's two photos have a cosine of 0.64, and two people's have 0.
CLEAN = {
    photo: at_cosine(0.8, AXES[person], own_axis(person, side))
    for person, pair in enumerate(PAIRS)
    for side, photo in enumerate(pair)
}


def test_recall_and_matches_original_count_different_things():
    treated = dict(CLEAN)
    for person, (first, _) in enumerate(PAIRS[:30]):
        treated[first] = own_axis(person, 0)  # 0.6 with its original, and 0 with the other photo
    for first, _ in PAIRS[30:40]:
        treated[first] = AXES[-1]  # 0 with both
    matcher = Matcher(PEOPLE, CLEAN, threshold=0.5)
    assert matcher.recall(treated, PAIRS).tolist() == [False] * 40 + [True] * 60
    own = matcher.matches_original(treated, PAIRS + PAIRS[:5])
    assert (len(own), own.sum()) == (200, 190)


def test_a_change_that_everyone_shares_links_both_treated_photos_until_the_threshold_is_set_again():
    # Strangers now have a cosine of 0.81. So have the last 75 people's own photos, nearly; the first 25 have more.
    treated = {photo: at_cosine(0.9, AXES[-1], CLEAN[photo]) for pair in PAIRS[:25] for photo in pair}
    for person, (first, second) in enumerate(PAIRS[25:], 25):
        treated[first] = at_cosine(0.9, AXES[-1], own_axis(person, 0))
        treated[second] = at_cosine(0.9, AXES[-1], at_cosine(-0.1, own_axis(person, 0), own_axis(person, 1)))
    matcher = Matcher(PEOPLE, CLEAN, threshold=0.5)
    assert not matcher.recall(treated, PAIRS).any()
    assert matcher.recall_with_both_treated(treated, PAIRS).tolist() == [True] * 100
    assert matcher.recall_when_relinked(treated, PAIRS).tolist() == [True] * 25 + [False] * 75


def test_a_photo_without_an_embedding_is_left_out_and_is_no_success():
    treated = {photo: CLEAN[photo] for pair in PAIRS[:3] for photo in pair} | {PAIRS[3][0]: CLEAN[PAIRS[3][0]]}
    matcher = Matcher(PEOPLE, CLEAN, threshold=0.5)
    assert matcher.recall(treated, PAIRS).tolist() == [True] * 4
    assert matcher.recall_with_both_treated(treated, PAIRS).tolist() == [True] * 3
    assert not len(matcher.recall_when_relinked(treated, PAIRS))
    assert not len(matcher.found_in_search(treated, PAIRS))


@given(st.integers(0, 30))
def test_a_search_finds_the_person_until_ten_others_are_closer(closer):
    query = CLEAN[PAIRS[0][0]]
    gallery = np.array([at_cosine(0.65 if number < closer else 0.63, query, AXES[-1]) for number in range(40)])
    # The threshold has no say in a search.
    found = Matcher(PEOPLE, CLEAN, threshold=0.99, gallery=gallery).found_in_search(CLEAN, PAIRS)
    assert SEARCH_DEPTH == 10
    assert found.tolist() == [closer < 10] + [True] * 99


@pytest.mark.parametrize("shared_offset", [0, 100])
def test_the_calibrated_threshold_accepts_one_in_a_thousand_new_strangers(shared_offset):
    random = np.random.default_rng(0)

    def faces(count):
        return unit(random.normal(size=(count, 32)) + shared_offset * np.eye(32)[0])

    photos = [Path(str(number)) for number in range(50_000)]
    clean = dict(zip(photos, faces(600), strict=False))
    matcher = Matcher({photo: photo.name for photo in clean}, clean)
    firsts, seconds = (dict(zip(photos, faces(len(photos)), strict=True)) for _ in range(2))
    similarities = matcher.similarities(firsts, seconds, [(photo, photo) for photo in photos])
    assert abs(similarities.mean()) < 0.02
    assert 0.0005 < np.mean(similarities > matcher.threshold) < 0.002


def test_calibrating_takes_a_thousand_pairs_of_people_however_many_photos_there_are():
    assert (MIN_PEOPLE - 1) * (MIN_PEOPLE - 2) / 2 < 1000 <= MIN_PEOPLE * (MIN_PEOPLE - 1) / 2
    assert can_calibrate(map(str, range(MIN_PEOPLE)))
    assert not can_calibrate([str(number) for number in range(MIN_PEOPLE - 1)] * 100)
