"""Changes a photo's faces, checks them in the finished pixels, and redoes those that still match."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from auramask_rt.runtime.choices import Choices
from auramask_rt.runtime.choices.cover import draw_covers
from auramask_rt.runtime.choices.photo import Subject, subjects_of
from auramask_rt.runtime.defenses.base import Change, FaceRequest
from auramask_rt.runtime.defenses.frame import fitted
from auramask_rt.runtime.defenses.keys import draw_key, key_source
from auramask_rt.runtime.errors import AurartError, NoFaceError, StillMatchesError
from auramask_rt.runtime.looks import Look
from auramask_rt.runtime.options import DEFAULT_EFFORT, EFFORTS
from auramask_rt.runtime.protection.changer import Changer
from auramask_rt.runtime.results import FaceResult, Protected, box_of

LEAST_REDO_STRENGTH = 0.85
"""A redo multiplies this where the chosen strength is lower, since a weak change would stay too weak."""


class Draft:
    """One photo on its way to being protected. Making one finds its faces, and plans their changes."""

    def __init__(self, changer: Changer, image: np.ndarray, choices: Choices, *, allow_no_face: bool) -> None:
        whole_frame = changer.whole_frame
        if whole_frame and choices:
            raise AurartError("a whole frame is the network's own output, so it takes no choices for its faces")
        image = fitted(image, changer.network.metadata) if whole_frame else image
        subjects = subjects_of(image, choices, changer.detector, changer.verifier)
        # Tentative detections alone could pass off a missed face as protected. Beside a confident one they are changed.
        if not any(each.confident for each in subjects):
            if not allow_no_face:
                raise NoFaceError("no face found")
            subjects = [each for each in subjects if each.action == "hide"]
        self._changer, self._image, self._subjects, self._whole_frame = changer, image, subjects, whole_frame
        self._keys = _keys(changer.seed, image, subjects)
        changed = [each for each in subjects if each.action == "protect"]
        self._checked = [each for each in changed if each.confident]
        identities = changer.identities(image, [each.face for each in self._checked])
        self._identities = dict(zip(self._checked, identities, strict=True))
        self._requests = {each: self._request(each, changer.steps.photo) for each in changed}
        self._changes = {} if whole_frame else self._plan(changed)

    def finish(self, redo_strengths: Sequence[float], as_shown: Callable[[np.ndarray], np.ndarray]) -> Protected:
        """Return the photo once no face matches, or raise `StillMatchesError`.

        Args:
            redo_strengths: the multiples of its strength at which a face that still matches is redone, in turn.
            as_shown: gives what a viewer will see of the output, which is what gets checked.
        """
        shown, similarities = None, dict[Subject, float]()
        for factor in (*(() if self._whole_frame else redo_strengths), None):
            output = self.render(self._changer.look)
            if self._changer.verify:
                before, shown = shown, as_shown(output)
                similarities |= self._similarities(shown, before)
            matching = [each for each, cosine in similarities.items() if self._changer.matches(cosine)]
            if not matching:
                return Protected.of(output, [each.face for each in self._subjects], self._results(similarities))
            if factor:
                self._redo(matching, factor)
        error = StillMatchesError(f"{len(matching)} of its {len(self._checked)} faces still match their originals")
        error.face_results = self._results(similarities)
        raise error

    def render(self, look: Look) -> np.ndarray:
        """Return the photo with its changes and covers under `look`, unchecked. The covers always go on last."""
        if self._whole_frame:
            return self._changer.network(self._image[None])[0]
        output = replace(self._changer, look=look).render(self._image, list(self._changes.values()))
        return draw_covers(output, (face for each in self._subjects for face in each.covered))

    def _request(self, subject: Subject, steps: int) -> FaceRequest:
        return self._changer.request(subject.face, self._keys[subject], self._identities.get(subject), steps)

    def _plan(self, subjects: list[Subject]) -> dict[Subject, Change]:
        changes = self._changer.plan(self._image, [self._requests[each] for each in subjects])
        return dict(zip(subjects, changes, strict=True))

    def _similarities(self, output: np.ndarray, before: np.ndarray | None) -> dict[Subject, float]:
        """Check each face, unless the recogniser would see just what it saw in the output `before`."""
        crop = self._changer.verifier.crop
        due = [
            each
            for each in self._checked
            if before is None or not np.array_equal(crop(before, each.face), crop(output, each.face))
        ]
        faces, identities = [each.face for each in due], [self._identities[each] for each in due]
        return dict(zip(due, self._changer.similarities(output, faces, identities), strict=True))

    def _redo(self, subjects: list[Subject], factor: float) -> None:
        strength = max(self._changer.strength, LEAST_REDO_STRENGTH) * factor
        for each in subjects:
            earlier = self._requests[each]
            with_steps = earlier if earlier.fit else self._request(each, EFFORTS[DEFAULT_EFFORT].photo)
            self._requests[each] = replace(with_steps, strength=strength)
        self._changes |= self._plan(subjects)

    def _results(self, similarities: dict[Subject, float]) -> list[FaceResult]:
        return [
            FaceResult(
                box=box_of(each.face),
                action=each.action,
                confident=each.confident,
                added=each.added,
                similarity=similarities.get(each),
                still_matches=self._changer.matches(similarities.get(each)),
            )
            for each in self._subjects
        ]


def _keys(seed: int | None, image: np.ndarray, subjects: list[Subject]) -> dict[Subject, np.ndarray]:
    """Under a seed, no face's key depends on what was chosen for another."""
    source = key_source(seed, image)
    keys = {each: draw_key(source) for each in subjects if not each.added}
    salt = draw_key(source)
    for each in subjects:
        if each.added or each.redo:
            place = np.abs(each.face.box).round().astype(int)
            keys[each] = draw_key(np.random.default_rng([*salt.tolist(), *place.tolist(), each.redo]))
    return keys
