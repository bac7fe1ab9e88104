"""The judges, with their own detector and with thresholds from clean photos of different people."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from auramask_rt.evaluate.judges.loading import JudgeDetector
from auramask_rt.evaluate.reports.report import Group, Intervals, Row, Shares, wilson_interval
from auramask_rt.evaluate.verification.pairs import Pairs
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.face import Face, central_face
from auramask_rt.runtime.faces.recogniser import Recogniser, match_threshold, names_of, shared_mean, unit
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.runtime.parallel import parallel_map


@dataclass(frozen=True)
class EmbeddedFace:
    face: Face
    embeddings: list[np.ndarray]


EmbeddedFaces = dict[Path, EmbeddedFace]


class Evaluator:
    def __init__(self, pairs: Pairs, recognisers: Sequence[Recogniser], detector: JudgeDetector) -> None:
        self._names = names_of(recognisers)
        self._pairs, self._recognisers, self._detector = pairs, recognisers, detector
        self.clean = self.sightings("originals", list(pairs.people), lambda path: read_photo(path).pixels)
        stacks = zip(recognisers, _stacks(list(self.clean.values())), strict=False)
        self._means = [shared_mean(stack) * (each.threshold is None) for each, stack in stacks]
        if (thresholds := self._thresholds(self.clean)) is None:
            raise AurartError(f"{detector.path}: found the faces of fewer than two people, too few to set a threshold")
        self.thresholds = np.array([r.threshold or ours for r, ours in zip(recognisers, thresholds, strict=True)])
        self.treated = sorted({path for pair in pairs.same for path in pair} & self.clean.keys())

    def sightings(self, name: str, paths: list[Path], picture: Callable[[Path], np.ndarray | None]) -> EmbeddedFaces:
        def sight(path: Path) -> EmbeddedFace | None:
            if (image := picture(path)) is None or not (face := central_face(self._detector(image), image.shape)):
                return None
            return EmbeddedFace(face, [each.embed_face(image, face) for each in self._recognisers])

        results = tqdm(parallel_map(sight, paths), name, len(paths), leave=False, disable=None)
        return {path: sighting for path, sighting in zip(paths, results, strict=True) if sighting}

    def row(self, name: str, seen: EmbeddedFaces, withheld: set[Path]) -> Row:
        """`seen` is what the judges made of the treated photos."""
        same = self._pairs.same
        overall = self.group(name, same, seen, self.clean)
        kept_back = sum(first in withheld for first, _ in same)
        both, relinked = self._cosines(seen, seen, same), self._thresholds(seen)
        matches = {
            "matches_original": self._cosines(seen, self.clean, [(at, at) for at in self.treated]) > self.thresholds,
            "recall_with_both_treated": both > self.thresholds,
            "recall_when_relinked": both[:0] if relinked is None else both > relinked,
        }
        groups = [
            self.group(group, [pair for pair in same if self._pairs.people[pair[0]] in people], seen, self.clean)
            for group, people in self._pairs.groups.items()
        ]
        own, alike, when_relinked = map(self._mean, matches.values())
        counts = overall.scored, len(same) - overall.scored - kept_back, kept_back
        intervals = {"recall": overall.recall_interval} | {key: self._intervals(each) for key, each in matches.items()}
        return Row(name, *counts, overall.recall, overall.similarity, own, alike, when_relinked, intervals, groups)

    def group(self, name: str, pairs: list[tuple[Path, Path]], firsts: EmbeddedFaces, seconds: EmbeddedFaces) -> Group:
        cosines = self._cosines(firsts, seconds, pairs)
        matches = cosines > self.thresholds
        return Group(name, len(cosines), self._mean(matches), self._intervals(matches), self._mean(cosines))

    def _intervals(self, matches: np.ndarray) -> Intervals:
        intervals = [wilson_interval(int(each.sum()), len(each)) if len(each) else None for each in matches.T]
        return dict(zip(self._names, intervals, strict=True))

    def _mean(self, values: np.ndarray) -> Shares:
        return {
            name: float(each.mean()) if len(each) else None for name, each in zip(self._names, values.T, strict=True)
        }

    def _centred(self, sightings: list[EmbeddedFace]) -> list[np.ndarray]:
        return [unit(stack - mean) for stack, mean in zip(_stacks(sightings), self._means, strict=True)]

    def _cosines(self, firsts: EmbeddedFaces, seconds: EmbeddedFaces, pairs: list[tuple[Path, Path]]) -> np.ndarray:
        """A row for each pair that was seen, and a column for each judge."""
        if not (pairs := [(first, second) for first, second in pairs if first in firsts and second in seconds]):
            return np.empty((0, len(self._names)))
        sides = self._centred([firsts[a] for a, _ in pairs]), self._centred([seconds[b] for _, b in pairs])
        return np.column_stack([np.sum(first * second, axis=1) for first, second in zip(*sides, strict=True)])

    def _thresholds(self, seen: EmbeddedFaces) -> np.ndarray | None:
        people = np.unique([self._pairs.people[path] for path in seen], return_inverse=True)[1]
        if not people.any():
            return None
        return np.array([match_threshold(each, people) for each in self._centred(list(seen.values()))])


def _stacks(sightings: list[EmbeddedFace]) -> list[np.ndarray]:
    return [np.array(each) for each in zip(*(sighting.embeddings for sighting in sightings), strict=True)]
