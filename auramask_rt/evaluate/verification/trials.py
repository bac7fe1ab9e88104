"""Does a recogniser still match a protected photo with another photo of the person?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from auramask_rt.evaluate.judges.loading import JudgeDetector
from auramask_rt.evaluate.quality.measures import MEASURES, Distance, qualities
from auramask_rt.evaluate.reports.report import Distribution, Judge, Report, Row
from auramask_rt.evaluate.reports.thumbnails import thumbnail
from auramask_rt.evaluate.verification.conditions import CONDITIONS, Condition
from auramask_rt.evaluate.verification.evaluator import EmbeddedFaces, Evaluator
from auramask_rt.evaluate.verification.methods import CLEAN, Method, defenses, look_alone
from auramask_rt.evaluate.verification.pairs import Pairs
from auramask_rt.runtime.errors import NoFaceError
from auramask_rt.runtime.faces.recogniser import Recogniser
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.runtime.protector import Protector

EXAMPLES = 6
# The paper crosses eight defenses. More would give hundreds of rows.
MOST_CROSSED = 8


def evaluate(
    pairs: Pairs,
    protectors: Sequence[Protector],
    recognisers: Sequence[Recogniser],
    detector: JudgeDetector,
    *,
    others: Sequence[Method] = (),
    conditions: Sequence[str] = (),
    baselines: bool = True,
    measures: dict[str, Distance] | None = None,
) -> Report:
    """A row for each protector and each of the `others`, as posted and under each of the `conditions`.

    With `baselines`, rows for clean photos and for each look alone stand beside them. `measures` add to `MEASURES`.
    """
    evaluator, methods = Evaluator(pairs, recognisers, detector), [*defenses(list(protectors)), *others]
    rows, crossed = [], []
    for method, condition in _trials(methods, conditions):
        if baselines or method.protects:
            row, seen = _measure(evaluator, method, condition, MEASURES | (measures or {}))
            rows.append(replace(row, trained_against=_standing(method, recognisers)))
            crossed += [(row.name, seen)] * (method.protects and not condition and len(methods) <= MOST_CROSSED)
    crossings = [
        evaluator.group(f"{a} and {b}", pairs.same, one, other) for (a, one), (b, other) in combinations(crossed, 2)
    ]
    first = _standing(methods[0], recognisers)
    judges = [
        Judge(each.name, first[each.name], threshold, each.threshold is not None)
        for each, threshold in zip(recognisers, evaluator.thresholds.tolist(), strict=True)
    ]
    return Report(len(pairs.same), judges, rows, crossings)


def _standing(method: Method, recognisers: Sequence[Recogniser]) -> dict[str, bool | None]:
    known = method.targets or not method.protects
    return {each.name: each.sha256 in method.targets if known else None for each in recognisers}


def _trials(methods: list[Method], conditions: Sequence[str]) -> Iterator[tuple[Method, str | None]]:
    yield CLEAN, None
    for look in dict.fromkeys(method.look for method in methods):
        group = [*([look_alone(look)] if look else []), *(method for method in methods if method.look is look)]
        for condition in (None, *conditions):
            changes_the_input = condition and CONDITIONS[condition].before is not Condition.before
            yield from ((method, condition) for method in group if not (method.is_stored and changes_the_input))


def _measure(
    evaluator: Evaluator, method: Method, under: str | None, measures: dict[str, Distance]
) -> tuple[Row, EmbeddedFaces]:
    name, condition = (f"{method.name}, {under}", CONDITIONS[under]) if under else (method.name, Condition())
    withheld, scores = set(), {}
    examples = dict.fromkeys(
        evaluator.treated[:: max(len(evaluator.treated) // EXAMPLES, 1)][: 0 if under else EXAMPLES], ""
    )

    def posted(path: Path) -> np.ndarray | None:
        face = evaluator.clean[path].face
        original = condition.before(read_photo(path).pixels, face)
        try:
            treated = method.treat(path, original)
        except NoFaceError:
            withheld.add(path)
            return None
        if method.protects and not under:
            look = method.look(original) if method.look else original
            scores[path] = qualities(original, look, treated, face.landmarks, measures)
        if path in examples:
            examples[path] = thumbnail(treated, face.landmarks * treated.shape[0] / original.shape[0])
        return condition.save(condition.after(treated, face))

    seen = evaluator.sightings(name, evaluator.treated, posted)
    names = next(iter(scores.values()), {})
    quality = {each: Distribution.of([scores[path][each] for path in sorted(scores)]) for each in names}
    means = {each: quality[f"face {each}"].mean for each in ("ssim", "psnr", "perceptual") if f"face {each}" in quality}
    row = replace(
        evaluator.row(name, seen, withheld), quality=quality, examples=list(examples.values()), condition=under
    )
    return replace(row, **means, look=method.look.name if method.look else None, strength=method.strength), seen  # type: ignore[arg-type]
