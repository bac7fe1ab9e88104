"""Does a recogniser still match a protected photo with another photo of the person?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from auramask_rt.evaluate.conditions import CONDITIONS, Condition
from auramask_rt.evaluate.pairs import Pairs
from auramask_rt.evaluate.panel import Panel
from auramask_rt.evaluate.quality import Distance, face_quality
from auramask_rt.evaluate.recogniser import Recogniser
from auramask_rt.evaluate.report import Judge, Report, Row
from auramask_rt.runtime.detector import Detector
from auramask_rt.runtime.errors import NoFaceError
from auramask_rt.runtime.looks import Look
from auramask_rt.runtime.photo import read_photo
from auramask_rt.runtime.protector import Protector


@dataclass(frozen=True)
class _Treatment:
    name: str
    look: Look | None = None
    protector: Protector | None = None
    condition: str | None = None

    def __call__(self, image: np.ndarray) -> np.ndarray:
        if self.protector:
            return self.protector.protect(image).image
        return self.look(image) if self.look else image


def evaluate(
    pairs: Pairs,
    protectors: Sequence[Protector],
    recognisers: Sequence[Recogniser],
    detector: Detector,
    *,
    conditions: Sequence[str] = (),
    baselines: bool = True,
    perceptual: Distance | None = None,
) -> Report:
    """A row for each protector of one defense, as posted and under each of the `conditions`.

    With `baselines`, rows for clean photos and for each look alone stand beside them.
    """
    panel = Panel(pairs, recognisers, detector)
    treatments = [each for each in _treatments(protectors, conditions) if baselines or each.protector]
    rows = [_measure(panel, treatment, perceptual) for treatment in treatments]
    was_target = protectors[0].backend.description.was_trained_against
    thresholds = zip(recognisers, panel.thresholds.tolist(), strict=True)
    return Report(len(pairs.same), [Judge(r.name, was_target(r.sha256), t) for r, t in thresholds], rows)


def _treatments(protectors: Sequence[Protector], conditions: Sequence[str]) -> Iterator[_Treatment]:
    yield _Treatment("clean")
    several_strengths = len({each.strength for each in protectors}) > 1
    for look in {each.look.name: each.look for each in protectors}.values():
        for condition in (None, *conditions):
            under = f", {condition}" if condition else ""
            yield _Treatment(f"{look.name} alone{under}", look, None, condition)
            for protector in (each for each in protectors if each.look.name == look.name):
                strength = f" at {protector.strength:g}" if several_strengths else ""
                yield _Treatment(f"{look.name} protected{strength}{under}", look, protector, condition)


def _measure(panel: Panel, treatment: _Treatment, perceptual: Distance | None) -> Row:
    look, protector = treatment.look, treatment.protector
    condition = CONDITIONS[treatment.condition] if treatment.condition else Condition()
    withheld, qualities = set(), {}

    def posted(path: Path) -> np.ndarray | None:
        face = panel.clean[path].face
        original = condition.before(read_photo(path).pixels, face)
        try:
            treated = treatment(original)
        except NoFaceError:
            withheld.add(path)
            return None
        if look and protector and not treatment.condition:
            qualities[path] = face_quality(look(original), treated, face.landmarks, perceptual)
        return condition.save(condition.after(treated, face))

    row = panel.row(treatment.name, panel.sightings(treatment.name, panel.treated, posted), withheld)
    means = np.mean([qualities[path] for path in sorted(qualities)], axis=0).tolist() if qualities else []
    return replace(
        row,
        **dict(zip(("ssim", "psnr", "perceptual"), means, strict=False)),
        look=look.name if look else None,
        strength=protector.strength if protector else None,
        condition=treatment.condition,
    )
