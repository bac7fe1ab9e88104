from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from auramask_rt import Protector
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.optical_flow import follow_flow
from auramask_rt.runtime.faces.tracker import LOOK_BACK_FRAMES, LOST_TRACK_FRAMES, Tracker, track_faces
from tests.videos import panning


def blind_in(monkeypatch, frames, indices):
    """The detector sees nothing in these frames, even when it refines."""
    unseen, detect, refine = {id(frames[index]) for index in indices}, Detector.detect_in_frame, Detector.refine
    monkeypatch.setattr(
        Detector, "detect_in_frame", lambda self, frame, at: [] if id(frame) in unseen else detect(self, frame, at)
    )
    monkeypatch.setattr(
        Detector,
        "refine",
        lambda self, frame, face: replace(face, score=0) if id(frame) in unseen else refine(self, frame, face),
    )


def faces_in(detector, frames):
    return [[track.face for track in tracks] for _, tracks in track_faces(detector, frames)]


@given(st.integers(-14, 14), st.integers(-14, 14))
def test_flow_follows_a_shift(protector, astronaut, across, down):
    before = astronaut[:256, 100:356]
    (face,) = protector.detector(before)
    after = follow_flow(face, before, np.roll(before, (down, across), (0, 1)))
    assert after.landmarks - face.landmarks == pytest.approx(np.tile([across, down], (5, 1)), abs=0.5)


@pytest.mark.parametrize("missed", [range(3, 9), range(8), range(5, 12)], ids=["midway", "at first", "at last"])
def test_a_face_is_kept_through_missed_detections(protector, astronaut, monkeypatch, missed):
    frames = panning(astronaut, 12)
    expected = [protector.detector(frame)[0].landmarks for frame in frames]
    blind_in(monkeypatch, frames, missed)
    landmarks = [faces[0].landmarks for faces in faces_in(protector.detector, frames)]
    assert np.abs(np.subtract(landmarks, expected)).max() < 4


def test_a_face_is_not_carried_over_a_cut_and_is_found_at_once_after_one(protector, astronaut):
    face, rocket = panning(astronaut, 3), [np.ascontiguousarray(astronaut[300:500, 100:340])] * 3
    assert [len(faces) for faces in faces_in(protector.detector, face + rocket + face[:1] + rocket)] == [
        *[1, 1, 1, 0, 0, 0],
        *[1, 0, 0, 0],
    ]


def test_flow_alone_is_not_trusted_for_ever(protector, astronaut, monkeypatch):
    frames = panning(astronaut, LOST_TRACK_FRAMES + 3, step=1)
    blind_in(monkeypatch, frames, range(1, len(frames)))
    assert [len(faces) for faces in faces_in(protector.detector, frames)][-3:] == [1, 0, 0]


def test_landmarks_jitter_less_than_the_detectors(protector, astronaut):
    frames = panning(astronaut, 20, step=1)
    raw = [protector.detector(frame)[0].landmarks for frame in frames]
    steady = [faces[0].landmarks for faces in faces_in(protector.detector, frames)]
    assert np.abs(np.diff(steady, 2, axis=0)).mean() < np.abs(np.diff(raw, 2, axis=0)).mean() / 3


def test_a_clip_keeps_one_key_even_from_a_reader_that_reuses_its_array(astronaut):
    def reader():
        frame = np.zeros_like(astronaut[:200, 100:340])
        for shown in (1, 1, 0, 1):
            frame[:] = astronaut[:200, 100:340] * shown
            yield frame

    first, second, _, after_the_cut = Protector(backend="onnxruntime").protect_frames(reader())
    assert first.faces
    assert np.array_equal(first.image, after_the_cut.image)
    assert np.abs(first.image.astype(int) - second.image).mean() < 0.05


def test_frames_are_read_only_a_little_ahead(protector):
    read = []
    frames = (read.append(index) or np.zeros((16, 16, 3), np.uint8) for index in range(10_000))
    next(protector.protect_frames(frames))
    assert len(read) < LOOK_BACK_FRAMES + 70


def test_a_one_frame_false_positive_is_dropped_and_a_glimpse_between_cuts_is_kept(protector, astronaut, monkeypatch):
    frames = [astronaut[300:500, 100:340].copy() for _ in range(3)]
    tentative = replace(protector.detector(astronaut[:200, 100:340])[0], score=0.7)
    monkeypatch.setattr(Detector, "detect_in_frame", lambda _, frame, at: [tentative] if frame is frames[1] else [])
    assert faces_in(protector.detector, frames) == [[], [], []]
    frames[1] = astronaut[:200, 100:340].copy()
    assert faces_in(protector.detector, frames) == [[], [tentative], []]


def test_a_tentative_detection_on_a_tracked_face_is_not_tracked(protector, astronaut):
    frame, tracker = astronaut[:200, 100:340], Tracker(protector.detector)
    (face,) = protector.detector(frame)
    cheek = replace(face.transformed(cv2.getRotationMatrix2D(tuple(face.centre + 25), 0, 0.5)), score=0.7)
    tracker.update(frame, {}, [face])
    assert len(tracker.update(frame, tracker.predict(frame), [cheek]).tracks) == 1


def test_a_weak_detection_starts_a_track_only_if_it_is_prominent(protector, astronaut):
    weak = replace(protector.detector(astronaut)[0], score=protector.detector.settings.tentative_score)
    assert not Tracker(protector.detector).update(np.tile(astronaut, (2, 2, 1)), {}, [weak]).tracks
    assert Tracker(protector.detector).update(astronaut[:240], {}, [weak]).tracks


def test_a_weak_view_neither_moves_a_track_nor_keeps_it_for_ever(protector, astronaut, monkeypatch):
    frame, tracker = astronaut[:200, 100:340], Tracker(protector.detector, lost_track_frames=3)
    (face,) = protector.detector(frame)
    score = protector.detector.settings.tracking_score - 0.01
    monkeypatch.setattr(Detector, "refine", lambda *_: replace(face, landmarks=face.landmarks + 20, score=score))
    tracker.update(frame, {}, [face])
    *held, last = (tracker.update(frame, tracker.predict(frame), []) for _ in range(4))
    assert all(update.tracks[0].face.landmarks == pytest.approx(face.landmarks, abs=0.1) for update in held)
    assert (len(last.tracks), len(last.lost)) == (0, 1)


@pytest.mark.parametrize(("score", "moved_by"), [(0.6, 0), (0.95, 15)])
def test_only_a_confident_detection_overrules_the_flow(protector, astronaut, score, moved_by):
    frame, tracker = astronaut[:200, 100:340], Tracker(protector.detector)
    (face,) = protector.detector(frame)
    tracker.update(frame, {}, [face])
    elsewhere = replace(face, landmarks=face.landmarks + 15, score=score)
    (track,) = tracker.update(frame, tracker.predict(frame), [elsewhere]).tracks
    assert track.face.landmarks == pytest.approx(face.landmarks + moved_by, abs=0.1)
