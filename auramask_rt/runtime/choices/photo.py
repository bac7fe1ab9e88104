"""Works out what to do with each face of a photo."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress, product

import cv2
import numpy as np

from auramask_rt.runtime.choices import Action, Box, Choices, FaceChoice, safest
from auramask_rt.runtime.choices.people import strong_matches, weak_matches
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.face import Face
from auramask_rt.runtime.faces.verifier import Verifier
from auramask_rt.runtime.parallel import parallel_map

# Where an upright face's landmarks usually lie, as shares of its box.
USUAL_LANDMARKS = np.array([[0.28, 0.4], [0.72, 0.4], [0.5, 0.6], [0.32, 0.77], [0.68, 0.77]])
# People draw a box around the whole head, or more, and the face may lie on its side.
ZOOMS, TURNS = (1, 0.7, 0.5), (0, 90, 180, 270)


@dataclass(eq=False)
class Subject:
    """One face of a photo, and the choices that apply to it."""

    face: Face
    confident: bool
    """Whether it counts as a face: the detector is confident of it, or a choice points at it."""
    added: bool = False
    """Whether it comes from a choice's box, where no face was found."""
    actions: list[Action] = field(default_factory=list)
    redo: int = 0
    boxes_to_cover: list[Box] = field(default_factory=list)

    @property
    def action(self) -> Action:
        """The safest of the actions that were asked for."""
        return safest(self.actions)

    @property
    def covered(self) -> list[Face]:
        """What to draw covers over. A box that was drawn to hide this face may reach further than the face does."""
        if self.action != "hide":
            return []
        outer = (box for box in self.boxes_to_cover if not np.allclose(box, self.face.box, atol=1))
        return [self.face, *map(face_in_box, outer)]


def subjects_of(image: np.ndarray, choices: Choices, detector: Detector, verifier: Verifier) -> list[Subject]:
    """Return the faces that are found in `image`, highest score first, and then those that `choices` add."""
    subjects = [Subject(face, detector.is_confident(face)) for face in detector(image)]
    # Leaving comes last, so that it can't add a face or depend on the order of the choices.
    for choice in sorted(choices.faces, key=lambda choice: choice.action == "leave"):
        _check_place(choice, image)
        at = choice.pick([each.face for each in subjects])
        if at is None and choice.action == "leave":
            continue
        if at is None:
            subjects.append(_added(image, choice, detector, subjects))
        subject = subjects[-1 if at is None else at]
        subject.confident, subject.redo = True, max(subject.redo, choice.redo)
        subject.actions.append(choice.action)
        subject.boxes_to_cover += [choice.box] if choice.action == "hide" else []
    if choices.hide or choices.leave:
        identities = list(parallel_map(lambda each: verifier.identity(image, each.face), subjects))
        for subject in compress(subjects, weak_matches(identities, choices.hide, verifier.threshold)):
            subject.actions.append("hide")
        for subject in compress(subjects, strong_matches(identities, choices.leave, verifier.threshold)):
            subject.actions.append("leave")
    return subjects


def face_in_box(box: Sequence[float]) -> Face:
    """Return an upright face that fills `box`."""
    corners = np.array(box, float)
    return Face(corners, corners[:2] + USUAL_LANDMARKS * (corners[2:] - corners[:2]), 0.0)


def _check_place(choice: FaceChoice, image: np.ndarray) -> None:
    (left, top, right, bottom), (height, width) = choice.box, image.shape[:2]
    if choice.frame:
        raise AurartError(f"a photo has no frame {choice.frame}")
    if min(right, bottom) <= 0 or left >= width or top >= height:
        raise AurartError(f"the box {choice.box} lies outside the picture, which is {width}x{height}")


def _added(image: np.ndarray, choice: FaceChoice, detector: Detector, found: list[Subject]) -> Subject:
    """Without true landmarks a change would miss the face and still pass the check, so such a face is hidden."""
    drawn = face_in_box(choice.box)
    if choice.action == "protect":
        views = (cv2.getRotationMatrix2D(tuple(drawn.centre), *each) for each in product(TURNS, ZOOMS))
        best = max((detector.refine(image, drawn.transformed(view)) for view in views), key=lambda face: face.score)
        # A loose box may hold a face that was found already, beside the one that is meant.
        is_new = not any(each.face.landmark_distance(best) < 0.2 for each in found)
        if best.score >= detector.settings.tentative_score and is_new:
            return Subject(Face(drawn.box, best.landmarks, best.score), confident=True, added=True)
    return Subject(drawn, confident=True, added=True, actions=["hide"])
