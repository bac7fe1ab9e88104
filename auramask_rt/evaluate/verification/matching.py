"""Computes one judge's threshold and the measures of matching, from embeddings alone."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from auramask_rt.runtime.faces.recogniser import FALSE_ACCEPT_RATE, match_threshold, shared_mean, unit

Embeddings = Mapping[Path, np.ndarray]
"""One judge's unit embedding of each photo in which a face was found."""
PhotoPair = tuple[Path, Path]

SEARCH_DEPTH = 10
"""A search finds a person if their photo is among this many first results."""
MIN_PEOPLE = math.ceil((1 + math.sqrt(1 + 8 / FALSE_ACCEPT_RATE)) / 2)
"""The fewest people who make enough pairs of strangers for one false accept to be expected.

People are counted, not photos, since more photos of the same few people tell nothing new about strangers.
"""


def can_calibrate(people: Iterable[str]) -> bool:
    """Tell whether photos of `people` are enough to measure a threshold for `FALSE_ACCEPT_RATE`."""
    return len(set(people)) >= MIN_PEOPLE


class Matcher:
    """Decides which photos one judge matches.

    Each measure takes the embeddings of the treated photos and the same-person pairs to score. It returns a boolean
    for each pair or photo that has the embeddings it needs, and leaves out the rest.

    Args:
        people: whom each photo shows.
        clean: the embeddings of the untouched photos.
        threshold: the cosine above which two faces match. By default it is calibrated on `clean`.
        gallery: embeddings of other people, one a row, among whom `found_in_search` looks.
    """

    def __init__(
        self,
        people: Mapping[Path, str],
        clean: Embeddings,
        *,
        threshold: float | None = None,
        gallery: np.ndarray | None = None,
    ) -> None:
        self._people, self.clean = people, clean
        # A given threshold is for the embeddings as they are.
        self._mean = shared_mean(np.array(list(clean.values()))) if threshold is None else np.float32(0)
        self._gallery = None if gallery is None else unit(gallery - self._mean)
        self.threshold = self._calibrate(clean) if threshold is None else threshold

    def similarities(self, firsts: Embeddings, seconds: Embeddings, pairs: Sequence[PhotoPair]) -> np.ndarray:
        """Return each pair's cosine, with its first photo taken from `firsts` and its second from `seconds`."""
        if not (pairs := _embedded(pairs, firsts, seconds)):
            return np.empty(0)
        first_photos, second_photos = zip(*pairs, strict=True)
        return np.sum(self._centred(firsts, first_photos) * self._centred(seconds, second_photos), axis=1)

    def recall(self, treated: Embeddings, pairs: Sequence[PhotoPair]) -> np.ndarray:
        """Tell for each pair whether its treated first photo matches its clean second photo."""
        return self.similarities(treated, self.clean, pairs) > self.threshold

    def matches_original(self, treated: Embeddings, pairs: Sequence[PhotoPair]) -> np.ndarray:
        """Tell for each photo of the pairs, once, whether it matches its own original."""
        photos = sorted({photo for pair in pairs for photo in pair})
        return self.recall(treated, [(photo, photo) for photo in photos])

    def recall_with_both_treated(self, treated: Embeddings, pairs: Sequence[PhotoPair]) -> np.ndarray:
        """Tell for each pair whether its two treated photos match each other."""
        return self.similarities(treated, treated, pairs) > self.threshold

    def recall_when_relinked(self, treated: Embeddings, pairs: Sequence[PhotoPair]) -> np.ndarray:
        """Tell the same with a threshold calibrated on the treated photos. With too few people nothing is scored."""
        if not can_calibrate(self._people[photo] for photo in treated):
            return np.empty(0, bool)
        return self.similarities(treated, treated, pairs) > self._calibrate(treated)

    def found_in_search(self, treated: Embeddings, pairs: Sequence[PhotoPair]) -> np.ndarray:
        """Tell for each pair whether a search with its treated first photo finds its clean second photo.

        The second photo is ranked among the gallery, and found if it is within `SEARCH_DEPTH`. A tie goes to it.
        """
        if self._gallery is None or not (pairs := _embedded(pairs, treated, self.clean)):
            return np.empty(0, bool)
        with_others = self._centred(treated, [first for first, _ in pairs]) @ self._gallery.T
        ranked_higher = (with_others > self.similarities(treated, self.clean, pairs)[:, None]).sum(axis=1)
        return ranked_higher < SEARCH_DEPTH

    def _centred(self, embeddings: Embeddings, photos: Iterable[Path]) -> np.ndarray:
        return unit(np.array([embeddings[photo] for photo in photos]) - self._mean)

    def _calibrate(self, embeddings: Embeddings) -> float:
        people = np.unique([self._people[photo] for photo in embeddings], return_inverse=True)[1]
        return match_threshold(self._centred(embeddings, embeddings), people)


def _embedded(pairs: Sequence[PhotoPair], firsts: Embeddings, seconds: Embeddings) -> list[PhotoPair]:
    return [(first, second) for first, second in pairs if first in firsts and second in seconds]
