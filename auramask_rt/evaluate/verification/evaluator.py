"""Shows photos to the judges, and turns what they match into a report's figures."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from auramask_rt.evaluate.judges.loading import JudgeDetector
from auramask_rt.evaluate.reports.report import Group, Intervals, Recall, Row, Shares, wilson_interval
from auramask_rt.evaluate.verification.matching import (
    MIN_PEOPLE,
    SEARCH_DEPTH,
    Embeddings,
    Matcher,
    PhotoPair,
    can_calibrate,
)
from auramask_rt.evaluate.verification.pairs import Pairs, strangers_in
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.face import Face, central_face
from auramask_rt.runtime.faces.recogniser import FALSE_ACCEPT_RATE, Recogniser, names_of
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.runtime.parallel import parallel_map
from auramask_rt.runtime.progress import tracked

Measure = Callable[[Matcher, Embeddings, Sequence[PhotoPair]], np.ndarray]
ByJudge = dict[str, np.ndarray]

MATCH_MEASURES: list[Measure] = [
    Matcher.recall,
    Matcher.matches_original,
    Matcher.recall_with_both_treated,
    Matcher.recall_when_relinked,
    Matcher.found_in_search,
]
"""Each fills the field of `Row` that has its name."""


@dataclass(frozen=True)
class EmbeddedFace:
    """A photo's central face, and its embedding by each judge's name."""

    face: Face
    embeddings: ByJudge


EmbeddedFaces = dict[Path, EmbeddedFace]


class Evaluator:
    """Embeds the clean photos and the gallery once, sets the thresholds, and then scores any number of treatments.

    Args:
        pairs: the photos to measure on.
        judges: the recognisers that measure.
        detector: finds the faces for the judges.
        gallery: a folder of photos of other people, for the search.
    """

    def __init__(
        self, pairs: Pairs, judges: Sequence[Recogniser], detector: JudgeDetector, gallery: Path | None = None
    ) -> None:
        self._pairs, self._detector = pairs, detector
        self._judges = dict(zip(names_of(judges), judges, strict=True))
        # Refuse before the long work where that is possible.
        for judge in judges:
            _given_threshold(judge, pairs.people.values())
        strangers = strangers_in(gallery, pairs) if gallery else []
        self.clean = self.embed("Clean photos", list(pairs.people), _pixels)
        self.paired_photos = sorted({path for pair in pairs.same for path in pair} & self.clean.keys())
        """The photos that each method treats."""
        if not self.paired_photos:
            raise AurartError(f"{detector.path}: found no face in the middle of any photo of the same-person pairs")
        people = [pairs.people[path] for path in self.clean]
        self.given_thresholds = {name: _given_threshold(judge, people) for name, judge in self._judges.items()}
        """By judge. None where the threshold is calibrated on the clean photos."""
        distractors = self.embed("Gallery", strangers, _pixels) if gallery else {}
        self.gallery_size = len(distractors)
        if gallery and self.gallery_size < SEARCH_DEPTH:
            raise AurartError(
                f"{gallery}: has {self.gallery_size} photos of other people with a face in the middle. With fewer "
                f"than {SEARCH_DEPTH}, every search would succeed."
            )
        self.matchers = {
            name: Matcher(
                pairs.people,
                _of_judge(self.clean, name),
                threshold=threshold,
                gallery=np.array(list(_of_judge(distractors, name).values())) if gallery else None,
            )
            for name, threshold in self.given_thresholds.items()
        }

    def embed(self, task: str, paths: list[Path], picture: Callable[[Path], np.ndarray | None]) -> EmbeddedFaces:
        """Embed the central face of `picture(path)` for each path. One with no picture or no such face is left out."""

        def embed_one(path: Path) -> EmbeddedFace | None:
            if (image := picture(path)) is None or not (face := central_face(self._detector(image), image.shape)):
                return None
            return EmbeddedFace(face, {name: judge.embed_face(image, face) for name, judge in self._judges.items()})

        faces = tracked(parallel_map(embed_one, paths), task, len(paths))
        return {path: face for path, face in zip(paths, faces, strict=True) if face}

    def row(self, name: str, treated: EmbeddedFaces, withheld: set[Path]) -> Row:
        """Score one treatment, from the faces found in its photos and the photos that it did not write."""
        same = self._pairs.same
        overall = self.recall(name, same, treated, self.clean)
        withheld_pairs = sum(first in withheld for first, _ in same)
        matches = {measure.__name__: self._measure(measure, treated, same) for measure in MATCH_MEASURES}
        shares: dict[str, Any] = {measure: _means(each) for measure, each in matches.items()}
        return Row(
            name=name,
            scored=overall.scored,
            missed_by_judge=len(same) - overall.scored - withheld_pairs,
            withheld=withheld_pairs,
            similarity=overall.similarity,
            intervals={measure: _intervals(each) for measure, each in matches.items()},
            groups=[self._group(group, people, treated, withheld) for group, people in self._pairs.groups.items()],
            **shares,
        )

    def recall(self, name: str, pairs: list[PhotoPair], firsts: EmbeddedFaces, seconds: EmbeddedFaces) -> Recall:
        """Score `pairs`, with each one's first photo taken from `firsts` and its second from `seconds`."""
        similarities = {
            judge: matcher.similarities(_of_judge(firsts, judge), _of_judge(seconds, judge), pairs)
            for judge, matcher in self.matchers.items()
        }
        matches = {judge: each > self.matchers[judge].threshold for judge, each in similarities.items()}
        return Recall(
            name=name,
            scored=_count(matches),
            recall=_means(matches),
            recall_interval=_intervals(matches),
            similarity=_means(similarities),
        )

    def _group(self, name: str, people: set[str], treated: EmbeddedFaces, withheld: set[Path]) -> Group:
        pairs = [pair for pair in self._pairs.same if self._pairs.people[pair[0]] in people]
        matches = self._measure(Matcher.matches_original, treated, pairs)
        return Group(
            **vars(self.recall(name, pairs, treated, self.clean)),
            photos=_count(matches),
            withheld_photos=sum(self._pairs.people[path] in people for path in withheld),
            matches_original=_means(matches),
            matches_original_interval=_intervals(matches),
        )

    def _measure(self, measure: Measure, treated: EmbeddedFaces, pairs: list[PhotoPair]) -> ByJudge:
        return {judge: measure(matcher, _of_judge(treated, judge), pairs) for judge, matcher in self.matchers.items()}


def _given_threshold(judge: Recogniser, people: Iterable[str]) -> float | None:
    """Return the threshold to use as it is, or None where one is to be calibrated on photos of `people`."""
    people = set(people)
    if judge.threshold is not None or can_calibrate(people):
        return judge.threshold
    if judge.stated_threshold is None:
        raise AurartError(
            f"{judge.name}: a threshold for a false-accept rate of {FALSE_ACCEPT_RATE:.1%} takes the faces of at least "
            f"{MIN_PEOPLE} people to measure, and there are {len(people)}. Give photos of more people, or state the "
            f'judge\'s "threshold" in {judge.path.with_suffix(".json")}.'
        )
    return judge.stated_threshold


def _pixels(path: Path) -> np.ndarray:
    return read_photo(path).pixels


def _of_judge(faces: EmbeddedFaces, judge: str) -> Embeddings:
    return {path: face.embeddings[judge] for path, face in faces.items()}


def _count(values: ByJudge) -> int:
    """The judges share a detector, so they all score the same photos."""
    return len(next(iter(values.values())))


def _means(values: ByJudge) -> Shares:
    return {judge: float(each.mean()) if len(each) else None for judge, each in values.items()}


def _intervals(matches: ByJudge) -> Intervals:
    return {
        judge: wilson_interval(int(each.sum()), len(each)) if len(each) else None for judge, each in matches.items()
    }
