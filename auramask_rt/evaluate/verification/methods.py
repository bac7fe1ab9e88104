"""The methods to compare. Each treats a photo before the judges see it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from auramask_rt.evaluate.verification.copies import find_copies
from auramask_rt.evaluate.verification.pairs import Pairs
from auramask_rt.runtime.errors import AurartError, NoFaceError
from auramask_rt.runtime.faces.recogniser import BUNDLED_RECOGNISER, Recogniser
from auramask_rt.runtime.looks import Look
from auramask_rt.runtime.media.folders import photos_in
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.runtime.options import EFFORTS
from auramask_rt.runtime.protector import Protector


@dataclass(frozen=True, eq=False)
class Method:
    """One way to treat a photo: a defense, a look alone, another tool, or nothing at all."""

    name: str
    """The same for all strengths of one defense."""
    treat: Callable[[Path, np.ndarray], np.ndarray]
    """Takes a photo's path and pixels. Raises `NoFaceError` or `StillMatchesError` to withhold the photo."""
    look: Look | None = None
    strength: float | None = None
    protects: bool = True
    """False for the baselines: clean photos, and a look alone."""
    targets: dict[str, str] = field(default_factory=dict)
    """The names of the recognisers that it was fitted against, by their SHA-256. Empty where they are not known."""
    takes_steps: bool = False
    """Whether gradient steps fit its change to each face."""
    is_stored: bool = False
    """Whether its results were made beforehand, so that it can't be given other pixels."""
    options: dict[str, object] = field(default_factory=dict)
    """A protector's options, for the report."""

    def was_trained_against(self, judge: Recogniser) -> bool | None:
        """Tell whether it was fitted against `judge`. None where that is not known."""
        # The steps and the check use the bundled recogniser, whatever the defense was trained on.
        if (self.options.get("verify") or self.takes_steps) and judge.path == BUNDLED_RECOGNISER:
            return True
        return judge.is_among(self.targets) if self.protects else False


CLEAN = Method("clean", lambda _, image: image, protects=False)


def look_alone(look: Look) -> Method:
    """Make the baseline that applies `look` and no defense."""
    return Method(f"{look.name} alone", lambda _, image: look(image), look=look, protects=False)


def defense_methods(protectors: Sequence[Protector]) -> list[Method]:
    """Make a method of each protector. Its name includes the defense's where there are several."""
    files = {protector.defense for protector in protectors}
    stems_differ = len({file.stem for file in files}) == len(files)

    def method(protector: Protector) -> Method:
        defense = protector.defense.stem if stems_differ else protector.defense
        return Method(
            name=f"{protector.look.name} protected" + (f" by {defense}" if len(files) > 1 else ""),
            treat=lambda _, image: protector.protect(image).image,
            look=protector.look,
            strength=protector.strength,
            targets=protector.backend.metadata.targets,
            takes_steps=protector.backend.defense.takes_steps and EFFORTS[protector.effort].photo > 0,
            options=protector.options,
        )

    return [method(each) for each in protectors]


def stored(folder: Path, pairs: Pairs) -> Method:
    """Make a method of the copies that another tool wrote to `folder`. A photo with no copy counts as withheld."""
    copies = find_copies(list(pairs.people), photos_in([folder]))
    if not copies:
        raise AurartError(f"{folder}: no photo there is named after one that is measured")

    def treat(path: Path, original: np.ndarray) -> np.ndarray:
        if path not in copies:
            raise NoFaceError(f"{folder}: has no copy of {path.name}")
        return read_photo(copies[path]).pixels

    return Method(folder.resolve().name, treat, is_stored=True)
