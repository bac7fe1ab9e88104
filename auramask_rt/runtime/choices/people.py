"""Picks people by a reference photo. Doubt falls on the safe side: a weak match hides, and only a strong one leaves."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.verifier import Verifier

WEAK_MATCH = 0.7
"""A weak match is a cosine above this share of the recogniser's threshold."""
STRONG_MATCH = 0.2
"""A strong match is a cosine this far or more along the way from the recogniser's threshold to 1."""


@dataclass(frozen=True, eq=False)
class Person:
    """Someone to hide or to leave, from `Protector.person`."""

    identity: np.ndarray = field(repr=False)
    """The bundled recogniser's embedding of their face."""
    digest: str = ""
    """The digest of the reference photo's pixels."""


def person_in(image: np.ndarray, name: str, detector: Detector, verifier: Verifier) -> Person:
    """Return the one person in a reference photo, which errors call `name`."""
    faces = list(filter(detector.is_confident, detector(image)))
    if len(faces) != 1:
        found = f"{len(faces)} were found. Crop it to one person." if faces else "none was found"
        raise AurartError(f"{name}: a reference photo must show one face, and {found}")
    return Person(verifier.identity(image, faces[0]), hashlib.sha256(image.tobytes()).hexdigest())


def similarities(identities: Sequence[np.ndarray], people: Sequence[Person]) -> np.ndarray:
    """Return the cosines of faces with people, with a row for each face."""
    cosines = [[identity @ person.identity for person in people] for identity in identities]
    return np.reshape(cosines, (len(identities), len(people)))


def weak_matches(identities: Sequence[np.ndarray], people: Sequence[Person], threshold: float) -> np.ndarray:
    """Say for each face whether it may be one of `people`."""
    return ~np.all(similarities(identities, people) <= WEAK_MATCH * threshold, axis=1)


def strong_matches(identities: Sequence[np.ndarray], people: Sequence[Person], threshold: float) -> np.ndarray:
    """Say for each face of one picture whether it is surely one of `people`. Of lookalikes only the nearest is."""
    cosines = similarities(identities, people)
    strong = cosines >= threshold + STRONG_MATCH * (1 - threshold)
    return np.any(strong & (cosines == cosines.max(axis=0, initial=-1)), axis=1)
