from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from auramask_rt import AurartError, Choices, FaceChoice, NoFaceError, Person, StillMatchesError
from auramask_rt.runtime.choices.cover import draw_covers
from auramask_rt.runtime.choices.people import strong_matches, weak_matches
from auramask_rt.runtime.choices.photo import face_in_box
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.verifier import Verifier
from tests.groups import COLLINS, HOPPER, SIDE, encoded, inside, is_covered, left_to_right, pair
from tests.helpers import difference


@pytest.fixture(scope="module")
def group():
    return pair()


@pytest.fixture(scope="module")
def plain(protector, group):
    return protector.protect(group)


@pytest.fixture(scope="module")
def boxes(plain):
    return [each.box for each in left_to_right(plain.face_results)]


def actions(result):
    return [each.action for each in left_to_right(result.face_results)]


@pytest.mark.parametrize("choice", [{"action": "hide"}, {"action": "leave"}, {"redo": 1}])
def test_a_choice_changes_its_face_and_no_other(protector, group, plain, boxes, choice):
    result = protector.protect(group, choices=Choices([FaceChoice(boxes[0], **choice)]))
    assert np.array_equal(result.image[:, SIDE:], plain.image[:, SIDE:])
    assert difference(inside(result.image, boxes[0]), inside(plain.image, boxes[0])).mean() > 0.2
    assert actions(result) == [choice.get("action", "protect"), "protect"]
    assert is_covered(result.image, boxes[0]) == (choice.get("action") == "hide")
    is_bare = np.array_equal(result.image[:, :SIDE], protector.look(group)[:, :SIDE])
    assert is_bare == (choice.get("action") == "leave")
    assert len(result.faces) == 2 - is_bare


def test_people_are_picked_by_a_reference_photo(protector, group, boxes):
    collins, hopper = protector.person(COLLINS), protector.person(HOPPER.read_bytes())
    assert actions(protector.protect(group, choices=Choices(hide=[collins], leave=[hopper]))) == ["hide", "leave"]
    assert actions(protector.protect(group, choices=Choices(leave=[collins]))) == ["leave", "protect"]


def test_a_hidden_face_stays_hidden_whatever_else_is_asked(protector, group, boxes):
    collins, others = protector.person(COLLINS), [FaceChoice(boxes[0], "leave"), FaceChoice(boxes[0], redo=3)]
    for choices in (Choices(others, [collins], [collins]), Choices([FaceChoice(boxes[0], "hide"), *others])):
        assert is_covered(protector.protect(group, choices=choices).image, boxes[0])


def test_a_cover_outlasts_a_neighbours_redo(protector, group, boxes, monkeypatch):
    cosines = iter([1.0, 1.0, 0.0])
    monkeypatch.setattr(Verifier, "similarity", lambda *_: next(cosines))
    assert is_covered(protector.protect(group, choices=Choices([FaceChoice(boxes[0], "hide")])).image, boxes[0])
    assert next(cosines, None) is None


def test_a_withheld_photo_says_which_face_matches(protector, group, boxes, monkeypatch):
    monkeypatch.setattr(Verifier, "similarity", lambda _, __, face, ___: float(face.centre[0] > SIDE))
    with pytest.raises(StillMatchesError, match=r"^a\.png: 1 of its 2") as caught:
        protector.protect_bytes(encoded(group), name="a.png")
    assert [each.still_matches for each in left_to_right(caught.value.face_results)] == [False, True]


@pytest.mark.parametrize("threshold", [0.2, 0.4])
def test_doubt_falls_on_the_safe_side(threshold):
    someone = [Person(np.array([1.0, 0]))]

    def faces(*cosines):
        return [np.array([each, np.sqrt(1 - each**2)]) for each in cosines]

    assert list(weak_matches(faces(0, 0.9 * threshold, 0.9, np.nan), someone, threshold)) == [False, True, True, True]
    assert not strong_matches(faces(1.1 * threshold), someone, threshold).any()
    assert not strong_matches(faces(np.nan), someone, threshold).any()
    assert list(strong_matches(faces(0.8, 0.9), someone, threshold)) == [False, True]


@pytest.mark.parametrize("turns", [0, 1])
def test_a_missed_face_is_added_by_a_loose_box(protector, group, monkeypatch, turns):
    image = np.ascontiguousarray(np.rot90(group[:, :SIDE], turns))
    face = protector.detect(image)[0]
    monkeypatch.setattr(Detector, "__call__", lambda *_: [])
    result = protector.protect(image, choices=Choices([FaceChoice(face.box + np.array([-20, -25, 20, 15]))]))
    assert [(each.action, each.added) for each in result.face_results] == [("protect", True)]
    assert face.landmark_distance(result.faces[0]) < 0.08
    verifier = protector.verifier
    assert verifier.similarity(result.image, face, verifier.identity(image, face)) < verifier.threshold + 0.1


def test_a_box_in_which_no_landmarks_are_seen_is_hidden(protector):
    noise = np.random.default_rng(0).integers(100, 140, (200, 200, 3), np.uint8)
    result = protector.protect(noise, choices=Choices([FaceChoice((60, 50, 130, 140))]))
    assert actions(result) == ["hide"]
    assert is_covered(result.image, (60, 50, 130, 140))
    with pytest.raises(NoFaceError):
        protector.protect(noise, choices=Choices([FaceChoice((60, 50, 130, 140), "leave")]))


def test_a_tentative_face_is_hidden_even_in_a_photo_that_is_let_through(protector, group, monkeypatch):
    choices, face = Choices(hide=[protector.person(COLLINS)]), protector.detect(group[:, :SIDE])[0]
    monkeypatch.setattr(
        Detector, "__call__", lambda *_: [replace(face, score=protector.detector.confident_score - 0.01)]
    )
    assert is_covered(protector.protect(group, choices=choices, allow_no_face=True).image, face.box)


@given(st.tuples(*[st.integers(-30, 90)] * 2), st.tuples(*[st.integers(35, 90)] * 2), st.integers(0, 359))
def test_a_cover_holds_nothing_of_its_box_at_any_angle(corner, sides, degrees):
    face = face_in_box([*corner, *np.add(corner, sides)])
    face = face.transformed(cv2.getRotationMatrix2D(tuple(face.centre), degrees, 1))
    covered = draw_covers(np.zeros((128, 128, 3), np.uint8), [face])
    assert is_covered(covered, face.box)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_cover_reaches_over_the_hair(degrees):
    turn = cv2.getRotationMatrix2D((200, 200), degrees, 1)
    covered = draw_covers(np.zeros((400, 400, 3), np.uint8), [face_in_box([150, 150, 250, 250]).transformed(turn)])
    hair, chest = (covered[tuple((turn @ [200, row, 1]).round().astype(int)[::-1])] for row in (110, 290))
    assert hair.all()
    assert not chest.any()


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"box": (1, 2, 3)}, "four numbers"),
        ({"box": (0, 0, float("nan"), 9)}, "four numbers"),
        ({"box": (50, 50, 20, 20)}, "under 4 px"),
        ({"box": (900, 0, 990, 90)}, "outside the picture"),
        ({"box": (0, 0, 9, 9), "action": "blur"}, "no action"),
        ({"box": (0, 0, 9, 9), "frame": 2}, "no frame 2"),
    ],
)
def test_a_useless_choice_is_refused(protector, group, choice, message):
    with pytest.raises(AurartError, match=message):
        protector.protect(group, choices=Choices([FaceChoice(**choice)]))


def test_a_reference_must_show_one_face(protector, group):
    with pytest.raises(AurartError, match=r"two\.png: .* 2 were found"):
        protector.person(encoded(group), "two.png")
    with pytest.raises(AurartError, match="none was found"):
        protector.person(encoded(group * 0))
