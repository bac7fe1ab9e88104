"""Labels for the detector's training pictures, as tables with one row for each face.

A row holds seven points (two box corners, then the landmarks) and the face's `Label`.
"""

import cv2
import numpy as np

from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.face import Face, central_face, overlaps
from auramask_rt.train.detector.scene import Label

TEACHER_TENTATIVE, TEACHER_CONFIDENT = 0.45, 0.75
COLUMNS = 15
# Where the landmarks of an upright, frontal face lie, as shares of its box.
TYPICAL_LANDMARKS = np.array([[0.28, 0.4], [0.72, 0.4], [0.5, 0.58], [0.32, 0.75], [0.68, 0.75]])


def label_scene(pixels: np.ndarray, boxes: np.ndarray, ignored: np.ndarray, teacher: Detector) -> np.ndarray:
    """Give each annotated box the teacher's landmarks, or typical ones where the teacher misses the face."""
    guesses = boxes[:, None, :2] + TYPICAL_LANDMARKS * (boxes[:, None, 2:] - boxes[:, None, :2])
    rows = np.column_stack([boxes, guesses.reshape(-1, 10), np.where(ignored, Label.IGNORED, Label.BOX_ONLY)])
    # Enlarged, small faces get better landmarks.
    found = _rows(teacher.propose(cv2.resize(pixels, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)))
    found[:, :-1] = found[:, :-1] / 2 - 0.25
    overlap = overlaps(boxes, found[:, :4])
    for index in np.flatnonzero(~ignored & (overlap.max(axis=1, initial=0) > 0.5)):
        rows[index, 4:] = *found[overlap[index].argmax(), 4:-1], Label.FACE
    # What the teacher is confident of and the annotators left out is probably a face, so it is no negative.
    unannotated = found[(overlap.max(axis=0, initial=0) < 0.2) & (found[:, -1] == Label.FACE)]
    unannotated[:, -1] = Label.IGNORED
    return np.vstack([rows, unannotated])


def label_portrait(pixels: np.ndarray, teacher: Detector) -> np.ndarray:
    """List the faces that the teacher detects, the most confident first."""
    return _rows([face for face in teacher.propose(pixels) if face.score >= TEACHER_TENTATIVE])


def label_crop(pixels: np.ndarray, teacher: Detector) -> np.ndarray:
    """Locate the one face of a tight crop. The table is empty if the teacher misses it."""
    margin = max(pixels.shape) // 6
    padded = cv2.copyMakeBorder(pixels, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
    face = central_face(teacher.propose(padded), padded.shape)
    rows = _rows([face] if face and face.score >= TEACHER_TENTATIVE else [])
    rows[:, :-1] -= margin
    return rows


def label_background(pixels: np.ndarray, miners: list[Detector]) -> np.ndarray:
    """List the places in a picture with no face where any of `miners` proposes one, such as an animal's head."""
    rows = np.empty((0, COLUMNS))
    for miner in miners:
        rows = with_hard_negatives(rows, pixels, miner)
    return rows


def with_hard_negatives(rows: np.ndarray, pixels: np.ndarray, miner: Detector) -> np.ndarray:
    """Add the places away from every face in `rows` where `miner` proposes one, upright or upside down."""
    upright = _rows(miner.propose(pixels))
    inverted = _rows(miner.propose(cv2.rotate(pixels, cv2.ROTATE_180)))
    inverted[:, :-1] = np.tile(np.subtract(pixels.shape[1::-1], 1), 7) - inverted[:, :-1]
    inverted[:, :4] = inverted[:, [2, 3, 0, 1]]
    found = np.vstack([upright, inverted])
    found[:, -1] = Label.HARD_NEGATIVE
    return np.vstack([rows, found[overlaps(found[:, :4], rows[:, :4]).max(axis=1, initial=0) < 0.1]])


def _rows(faces: list[Face]) -> np.ndarray:
    rows = [
        [*face.box, *face.landmarks.ravel(), Label.FACE if face.score >= TEACHER_CONFIDENT else Label.IGNORED]
        for face in faces
    ]
    return np.array(rows, float).reshape(-1, COLUMNS)
