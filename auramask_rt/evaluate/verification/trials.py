"""Runs an evaluation: each method under each condition, into one report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np

from auramask_rt.evaluate.judges.loading import JudgeDetector
from auramask_rt.evaluate.quality.measures import MEASURES, Distance, qualities, quality_key
from auramask_rt.evaluate.reports.provenance import library_versions, model_files
from auramask_rt.evaluate.reports.report import Distribution, Judge, Report, Row
from auramask_rt.evaluate.reports.thumbnails import thumbnail
from auramask_rt.evaluate.verification.conditions import CONDITIONS, Condition
from auramask_rt.evaluate.verification.evaluator import EmbeddedFaces, Evaluator
from auramask_rt.evaluate.verification.methods import CLEAN, Method, defense_methods, look_alone
from auramask_rt.evaluate.verification.pairs import Pairs
from auramask_rt.runtime.errors import AurartError, NoFaceError, StillMatchesError
from auramask_rt.runtime.faces.recogniser import FALSE_ACCEPT_RATE, Recogniser
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.runtime.protector import Protector

EXAMPLES = 6
"""How many faces the HTML report shows for each method."""
MOST_CROSSED = 8
"""Methods are crossed in pairs only up to this many, as in the paper. More would give hundreds of rows."""


@dataclass(frozen=True)
class Trial:
    """One method under one condition, which makes one row of a report."""

    name: str
    method: Method
    condition: str | None = None


def evaluate(
    pairs: Pairs,
    protectors: Sequence[Protector],
    judges: Sequence[Recogniser],
    detector: JudgeDetector,
    *,
    others: Sequence[Method] = (),
    conditions: Sequence[str] = (),
    baselines: bool = True,
    measures: dict[str, Distance] | None = None,
    gallery: Path | None = None,
) -> Report:
    """Measure how often the judges still match protected photos, and how much the photos were changed.

    Args:
        pairs: the photos, from `read_pairs`.
        protectors: the defenses to measure.
        judges: the recognisers that measure.
        detector: finds the faces for the judges.
        others: further methods, such as `stored` and `pgd_method` give.
        conditions: names from `CONDITIONS`. Each gives every method a further row.
        baselines: whether to add rows for the clean photos and for each look alone.
        measures: distances between two pictures, by name, to report beside SSIM, PSNR, MSE and MAE.
        gallery: a folder of photos of other people, for the measure `found_in_search`.
    """
    methods, measures = [*defense_methods(protectors), *others], MEASURES | (measures or {})
    if not methods or not judges:
        raise AurartError("an evaluation needs a judge, and a protector or another method")
    if unknown := [name for name in conditions if name not in CONDITIONS]:
        raise AurartError(f"no condition is called {unknown[0]!r}; choose from {', '.join(CONDITIONS)}")
    evaluator = Evaluator(pairs, judges, detector, gallery)
    rows, to_cross = [], []
    for trial in _trials(methods, conditions):
        if baselines or trial.method.protects:
            row, faces = _run(trial, evaluator, measures)
            trained_against = {judge.name: trial.method.was_trained_against(judge) for judge in judges}
            rows.append(replace(row, trained_against=trained_against))
            if trial.method.protects and not trial.condition and len(methods) <= MOST_CROSSED:
                to_cross.append((trial.name, faces))
    seeds = {protector.seed for protector in protectors}
    return Report(
        pairs=len(pairs.same),
        people=len({pairs.people[path] for path in evaluator.clean}),
        gallery=evaluator.gallery_size,
        judges=[
            Judge(
                name=judge.name,
                trained_against=methods[0].was_trained_against(judge),
                threshold=evaluator.matchers[judge.name].threshold,
                threshold_is_published=evaluator.given_thresholds[judge.name] is not None,
            )
            for judge in judges
        ],
        rows=rows,
        crossings=[
            evaluator.recall(f"{name} and {other_name}", pairs.same, faces, other_faces)
            for (name, faces), (other_name, other_faces) in combinations(to_cross, 2)
        ],
        false_accept_rate=FALSE_ACCEPT_RATE if None in evaluator.given_thresholds.values() else None,
        quality_measures=list(measures),
        seed=seeds.pop() if len(seeds) == 1 else None,
        backends=sorted({protector.backend.name for protector in protectors}),
        models=model_files(protectors, judges, detector),
        versions=library_versions(),
    )


def _trials(methods: list[Method], conditions: Sequence[str]) -> Iterator[Trial]:
    several_strengths = len({method.strength for method in methods} - {None}) > 1
    yield Trial(CLEAN.name, CLEAN)
    for look in dict.fromkeys(method.look for method in methods):
        with_look = [*([look_alone(look)] if look else []), *(method for method in methods if method.look == look)]
        for condition in (None, *conditions):
            for method in with_look:
                if not (method.is_stored and condition and CONDITIONS[condition].changes_the_original):
                    strength = f" at {method.strength:g}" if several_strengths and method.strength else ""
                    yield Trial(method.name + strength + (f", {condition}" if condition else ""), method, condition)


def _run(trial: Trial, evaluator: Evaluator, measures: dict[str, Distance]) -> tuple[Row, EmbeddedFaces]:
    method, photos = trial.method, evaluator.paired_photos
    condition = CONDITIONS[trial.condition] if trial.condition else Condition()
    examples = dict.fromkeys([] if trial.condition else photos[:: max(len(photos) // EXAMPLES, 1)][:EXAMPLES], "")
    withheld, scores = set(), {}

    def as_posted(path: Path) -> np.ndarray | None:
        face = evaluator.clean[path].face
        original = condition.before(read_photo(path).pixels, face)
        try:
            treated = method.treat(path, original)
        except (NoFaceError, StillMatchesError):
            withheld.add(path)
            return None
        if method.protects and not trial.condition:
            filtered = method.look(original) if method.look else original
            scores[path] = qualities(original, filtered, treated, face.landmarks, measures)
        if path in examples:
            examples[path] = thumbnail(treated, face.landmarks * treated.shape[0] / original.shape[0])
        return condition.save(condition.after(treated, face))

    faces = evaluator.embed(trial.name, photos, as_posted)
    keys = next(iter(scores.values()), {})
    quality = {key: Distribution.of([scores[path][key] for path in sorted(scores)]) for key in keys}
    means = {key: each.mean for key, each in quality.items()}
    row = replace(
        evaluator.row(trial.name, faces, withheld),
        method=method.name,
        look=method.look.name if method.look else None,
        strength=method.strength,
        condition=trial.condition,
        protects=method.protects,
        options=method.options,
        quality=quality,
        ssim=means.get(quality_key("face", "ssim")),
        psnr=means.get(quality_key("face", "psnr")),
        perceptual=means.get(quality_key("face", "perceptual")),
        examples=list(examples.values()),
    )
    return row, faces
