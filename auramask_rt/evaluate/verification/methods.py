"""What is done to a photo before the judges see it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from auramask_rt.evaluate.verification.copies import find_copies
from auramask_rt.evaluate.verification.pairs import Pairs
from auramask_rt.runtime.errors import AurartError, NoFaceError
from auramask_rt.runtime.looks import Look
from auramask_rt.runtime.media.folders import photos_in
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.runtime.protector import Protector


@dataclass(frozen=True, eq=False)
class Method:
    name: str
    treat: Callable[[Path, np.ndarray], np.ndarray]
    """From a photo's path and pixels. Raises `NoFaceError` for a photo that it would not write."""
    look: Look | None = None
    strength: float | None = None
    protects: bool = True
    targets: dict[str, str] = field(default_factory=dict)
    """As in a defense's description: empty where they are not known."""
    is_stored: bool = False
    """Its results were made beforehand, so it can't be given other pixels."""


CLEAN = Method("clean", lambda _, image: image, protects=False)


def look_alone(look: Look) -> Method:
    return Method(f"{look.name} alone", lambda _, image: look(image), look, protects=False)


def defenses(protectors: list[Protector]) -> list[Method]:
    """Each is named by what tells it from the others."""
    several_files, several_strengths = (
        len({getattr(p, key) for p in protectors}) > 1 for key in ("defense", "strength")
    )

    def method(protector: Protector) -> Method:
        name = f"{protector.look.name} protected"
        name += f" by {protector.defense.stem}" * several_files + f" at {protector.strength:g}" * several_strengths
        targets = protector.backend.metadata.targets
        return Method(
            name, lambda _, image: protector.protect(image).image, protector.look, protector.strength, True, targets
        )

    return [method(each) for each in protectors]


def stored(folder: Path, pairs: Pairs) -> Method:
    """The copies that another tool made."""
    copies = find_copies(list(pairs.people), photos_in([folder]))
    if not copies:
        raise AurartError(f"{folder}: no photo there is named after one that is measured")

    def treat(path: Path, original: np.ndarray) -> np.ndarray:
        if path not in copies:
            raise NoFaceError(f"{folder}: has no copy of {path.name}")
        return read_photo(copies[path]).pixels

    return Method(folder.resolve().name, treat, is_stored=True)
