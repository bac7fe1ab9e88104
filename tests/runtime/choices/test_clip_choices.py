from itertools import count

import numpy as np
import pytest

from auramask_rt import AurartError, Choices, FaceChoice, Person
from auramask_rt.runtime.choices import clip
from auramask_rt.runtime.choices.cover import draw_covers
from auramask_rt.runtime.choices.photo import face_in_box
from auramask_rt.runtime.faces.tracker import Track
from tests.groups import COLLINS, HOPPER, SIDE, inside, is_covered, left_to_right, pair
from tests.helpers import difference
from tests.videos import read_clip, write_clip

CHILD, FRIEND, UNCLEAR = np.eye(3)
LIKE_THE_FRIEND = 0.35 * FRIEND + 0.94 * UNCLEAR
CHOICES = Choices(hide=[Person(CHILD)], leave=[Person(FRIEND)])


@pytest.fixture
def planned(monkeypatch):
    """Plan a clip from a list, for each frame, of where a face's left side is and what the recogniser makes of it."""

    def plan(frames, choices=CHOICES):
        tracks = [[Track(face_in_box([left, 40, left + 40, 90]), True) for left, _ in each] for each in frames]
        seen = {
            track.face: face[1]
            for pairs in zip(tracks, frames, strict=True)
            for track, face in zip(*pairs, strict=True)
        }
        monkeypatch.setattr(clip, "track_faces", lambda *_: zip(count(), tracks))
        verifier = type("Scripted", (), {"threshold": 0.3, "identity": lambda _, __, face: seen[face]})()
        return clip.plan_clip([], choices, None, verifier)

    return plan


def hides(plan, left):
    return is_covered(draw_covers(np.zeros((130, 500, 3), np.uint8), plan.covered), (left, 40, left + 40, 90))


def test_one_match_hides_a_face_before_and_after_it_and_where_it_was_missed(planned):
    missed = {0, 1, *range(10, 45), 59}
    faces = [
        [(50 + at // 2, CHILD if at == 50 else UNCLEAR)] * (at not in missed) + [(400, UNCLEAR)] for at in range(60)
    ]
    for at, plan in enumerate(planned(faces)):
        assert hides(plan, 50 + at // 2)
        assert plan.faces[-1].action == "protect"


def test_a_face_stays_hidden_after_it_crosses_another(planned):
    faces = [[(50 + 10 * at, UNCLEAR if at else CHILD), (245 - 10 * at, UNCLEAR)] for at in range(20)]
    assert all(hides(plan, 50 + 10 * at) for at, plan in enumerate(planned(faces)))


def test_someone_who_is_surely_left_does_not_inherit_a_cover(planned):
    plans = planned([[(50, each)] for each in (CHILD, UNCLEAR, FRIEND, FRIEND)])
    assert [plan.faces[0].action for plan in plans] == ["hide", "hide", "leave", "leave"]


def test_a_face_is_left_only_from_a_strong_match_and_while_it_goes_on_matching(planned):
    plans = planned([[(50, each)] for each in (LIKE_THE_FRIEND, FRIEND, UNCLEAR, LIKE_THE_FRIEND)])
    assert [plan.faces[0].action for plan in plans] == ["leave", "leave", "protect", "protect"]


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({}, "needs its frame"),
        ({"frame": 5}, "from 0 to 1"),
        ({"frame": 1}, "no face"),
        ({"frame": 0, "redo": 1}, "key"),
    ],
)
def test_a_choice_that_a_clip_cannot_follow_is_refused(planned, choice, message):
    with pytest.raises(AurartError, match=message):
        planned([[(50, CHILD)], []], Choices([FaceChoice((50, 40, 90, 90), "hide", **choice)]))


@pytest.mark.parametrize("by", ["reference", "place"])
def test_a_video_hides_one_person_and_leaves_another_in_every_frame(protector, tmp_path, by):
    group = pair()
    frames = [np.roll(group, 2 * at, axis=1) for at in range(6)]
    source, found = write_clip(tmp_path / "in.mp4", frames), left_to_right(protector.protect(group).face_results)
    choices = Choices(hide=[protector.person(COLLINS)], leave=[protector.person(HOPPER)])
    if by == "place":
        choices = Choices([FaceChoice(found[0].box, "hide", frame=1), FaceChoice(found[1].box, "leave", frame=0)])
    result = protector.write(source, tmp_path / "out.mp4", choices=choices)
    assert [each.frames for each in left_to_right(result.face_results)] == [{"hide": 6}, {"leave": 6}]
    for at, (before, after) in enumerate(zip(frames, read_clip(tmp_path / "out.mp4")[1], strict=True)):
        assert is_covered(after, np.add(found[0].box, [2 * at, 0, 2 * at, 0]), tolerance=10)
        assert found[1].box[0] > SIDE
        assert inside(difference(after, protector.look(before)), found[1].box).mean() < 4
