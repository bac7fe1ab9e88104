import itertools
import threading
import time

import numpy as np
import pytest

from auramask_rt import AurartError, Live, Protector
from auramask_rt.evaluate.quality.measures import output_psnr
from auramask_rt.runtime.defenses.fitting import Fitter
from auramask_rt.runtime.faces import tracker
from auramask_rt.runtime.live import stream
from auramask_rt.runtime.live.newest import newest
from tests.helpers import difference


@pytest.fixture
def face(astronaut):
    return astronaut[:200, 100:340]


@pytest.fixture
def wall(astronaut):
    return astronaut[300:500, 100:340]


def test_nothing_is_shown_before_the_first_face_and_the_last_one_is_held_after_it(protector, face, wall):
    live = Live(protector)
    before, first, gone, back = (live.protect(frame) for frame in (wall, face, wall, face))
    assert (before.held, np.ptp(before.image)) == (stream.NO_FACE, 0)
    assert (first.held, len(first.faces)) == (None, 1)
    assert difference(first.image, protector.look(face))[85:150, 90:155].mean() > 2
    assert gone.held == stream.FACE_LOST
    assert np.array_equal(gone.image, first.image)
    assert back.held is None


def test_losing_one_face_of_two_holds_until_it_is_taken_to_have_left(protector, face, wall, monkeypatch):
    live, both, one = Live(protector), np.hstack([face, face]), np.hstack([face, wall])
    clock = iter([0, 0.1, 0.2, 0.2 + stream.HOLD_SECONDS])
    monkeypatch.setattr(stream, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    assert [live.protect(frame).held for frame in (both, one, one, one)] == [None, *[stream.FACE_LOST] * 2, None]


@pytest.mark.parametrize("flow_errs_by", [0, 10])
def test_a_face_is_rendered_where_it_is_and_a_newcomer_at_once(protector, face, wall, monkeypatch, flow_errs_by):
    shift = np.array([[1.0, 0, flow_errs_by], [0, 1, 0]])
    monkeypatch.setattr(tracker, "follow_flow", lambda face, *_: face.transformed(shift))
    live, both = Live(protector), np.hstack([face, face])
    live.protect(np.hstack([face, wall]))
    result = live.protect(both)
    assert (result.held, len(result.faces)) == (None, 2)
    assert output_psnr(result.image, live._render(both, result.faces)) > 45
    assert output_psnr(result.image, protector.look(both)) < 40


def test_several_faces_are_rendered_once_where_they_are(protector, face, monkeypatch):
    monkeypatch.setattr(tracker, "follow_flow", lambda face, *_: face.transformed(np.array([[1.0, 0, 10], [0, 1, 0]])))
    live, both, fit, fits = Live(protector), np.hstack([face, face]), Fitter.fit, []
    live.protect(both)
    monkeypatch.setattr(Fitter, "fit", lambda *given, **named: fits.append(1) or fit(*given, **named))
    result = live.protect(both)
    assert (result.held, len(result.faces), len(fits)) == (None, 2, 2)
    assert np.array_equal(result.image, live._render(both, result.faces))


def test_frames_with_no_face_pass_only_on_request(protector, wall):
    assert np.array_equal(Live(protector, allow_no_face=True).protect(wall).image, protector.look(wall))


@pytest.mark.parametrize("stage", ["render", "detector"])
def test_a_failing_stage_holds_the_last_frame(face, stage):
    protector = Protector(backend="onnxruntime")
    live = Live(protector, allow_no_face=True)
    good = live.protect(face)
    setattr(protector, stage, None)
    held = live.protect(face[:, ::-1])
    assert held.held.startswith("protection failed")
    assert np.array_equal(held.image, good.image)


def test_late_items_are_dropped_and_the_last_is_not():
    go_on, all_made = threading.Event(), threading.Event()

    def items():
        yield 1
        go_on.wait()
        yield from range(2, 100)
        all_made.set()

    taken = filter(None, newest(items()))
    assert next(taken) == 1
    go_on.set()
    all_made.wait()
    assert list(taken) == [99]


def test_a_stalled_source_gives_held_frames_and_a_broken_one_its_error(protector, face):
    go_on = threading.Event()

    def source():
        yield face
        go_on.wait()
        raise AurartError("unplugged")

    frames = Live(protector).run(source())
    assert any(frame.held == stream.STALLED and frame.faces for frame in frames)
    go_on.set()
    with pytest.raises(AurartError, match="unplugged"):
        list(frames)


def test_closing_stops_the_threads(protector, face):
    before = set(threading.enumerate())
    frames = Live(protector).run(time.sleep(0.01) or face for _ in itertools.count())
    next(frames)
    frames.close()
    assert set(threading.enumerate()) <= before


def test_every_face_of_a_group_gets_its_gradient_steps(protector, face, monkeypatch):
    fit, steps = Fitter.fit, []
    monkeypatch.setattr(Fitter, "fit", lambda *each, **named: steps.append(named["steps"]) or fit(*each, **named))
    assert len(Live(protector).protect(np.hstack([face] * 4)).faces) == 4
    assert steps == [2] * 4
