"""The results of an evaluation. The fields' names are the keys of `aurart evaluate --json`."""

import json
from dataclasses import asdict, dataclass, field
from statistics import NormalDist

import numpy as np

from auramask_rt.evaluate.verification.conditions import JPEG_QUALITY
from auramask_rt.evaluate.verification.matching import SEARCH_DEPTH

Shares = dict[str, float | None]
"""A figure by each judge's name, and None where nothing could be scored."""
Intervals = dict[str, tuple[float, float] | None]
"""The confidence interval of such a figure."""

SEEN_IN_TRAINING = {True: "trained-against", False: "unseen", None: "maybe trained-against"}
"""The label of a judge, by whether the defense was fitted against it."""
MATCH_TITLES = {
    "recall": "Recall",
    "matches_original": "Matches original",
    "recall_with_both_treated": "Recall with both treated",
    "recall_when_relinked": "Recall when relinked",
    "found_in_search": "Found in search",
}
"""The measures of matching: each one's field in `Row`, and that name as tables and plots print it."""
CONFIDENCE = 0.95
Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
PERCENTILES = (5, 25, 50, 75, 95)


@dataclass(frozen=True, kw_only=True)
class Judge:
    """A recogniser that measured, and the threshold that it used."""

    name: str
    trained_against: bool | None
    """Whether the first defense was fitted against it, or None if that is not known. Each row says for itself."""
    threshold: float
    """The cosine above which two faces match."""
    threshold_is_published: bool
    """Whether the threshold came with the judge, and so was not calibrated on these photos."""


@dataclass(frozen=True, kw_only=True)
class ModelFile:
    """A model that took part, and its digest."""

    role: str
    name: str
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Recall:
    """How many of some same-person pairs the judges match."""

    name: str
    scored: int
    """The pairs in which both faces were found."""
    recall: Shares
    recall_interval: Intervals
    similarity: Shares
    """The mean cosine of those pairs."""


@dataclass(frozen=True, kw_only=True)
class Group(Recall):
    """The figures for one group of people."""

    photos: int
    """The treated photos that were compared with their originals."""
    withheld_photos: int
    matches_original: Shares
    matches_original_interval: Intervals


@dataclass(frozen=True)
class Distribution:
    """How one measure of quality is spread over the photos."""

    mean: float
    interval: tuple[float, float]
    """The confidence interval of the mean."""
    percentiles: dict[int, float]

    @classmethod
    def of(cls, values: list[float]) -> "Distribution":
        """Summarise `values`."""
        mean, margin = float(np.mean(values)), Z * float(np.std(values)) / max(len(values) - 1, 1) ** 0.5
        percentiles = dict(zip(PERCENTILES, np.percentile(values, PERCENTILES).tolist(), strict=True))
        return cls(mean, (mean - margin, mean + margin), percentiles)


@dataclass(frozen=True, kw_only=True)
class Row:
    """The figures for one method under one condition. `Matcher` defines the measures of matching."""

    name: str
    method: str = ""
    """The name without the strength and the condition."""
    look: str | None = None
    strength: float | None = None
    condition: str | None = None
    protects: bool = True
    """False for the baselines: clean photos, and a look alone."""
    options: dict[str, object] = field(default_factory=dict)
    """The protector's options, such as its effort. Empty for any other method."""
    scored: int
    """The pairs that recall counts."""
    missed_by_judge: int
    """The pairs in which the judges' detector missed a face."""
    withheld: int
    """The pairs whose first photo the method would not have written."""
    similarity: Shares
    """The mean cosine of the pairs that recall counts."""
    recall: Shares
    matches_original: Shares
    recall_with_both_treated: Shares
    recall_when_relinked: Shares
    found_in_search: Shares
    intervals: dict[str, Intervals]
    """By each measure of matching."""
    groups: list[Group]
    trained_against: dict[str, bool | None] = field(default_factory=dict)
    """By judge: whether the method was fitted against it."""
    quality: dict[str, Distribution] = field(default_factory=dict)
    """By `quality_key`. Empty for a baseline, and under a condition."""
    ssim: float | None = None
    """The face's mean SSIM against the look alone. `psnr` and `perceptual` are the like."""
    psnr: float | None = None
    perceptual: float | None = None
    examples: list[str] = field(default_factory=list)
    """Faces as data URLs, for the HTML report alone."""


@dataclass(frozen=True, kw_only=True)
class Report:
    """An evaluation's figures, and what is needed to make them again."""

    pairs: int
    """How many same-person pairs were given."""
    people: int
    """How many people's clean faces were found."""
    gallery: int
    """How many other people's faces were searched. 0 without a gallery."""
    judges: list[Judge]
    rows: list[Row]
    crossings: list[Recall]
    """Recall with each photo of a pair protected by another method."""
    false_accept_rate: float | None
    """What the thresholds that are not published were calibrated for. None where there are none."""
    jpeg_quality: int = JPEG_QUALITY
    search_depth: int = SEARCH_DEPTH
    quality_measures: list[str]
    seed: int | None
    """The protectors' seed. None if they had none, or several."""
    backends: list[str]
    models: list[ModelFile]
    versions: dict[str, str]

    def to_json(self) -> str:
        """Return the report as JSON, without its pictures of faces."""
        return json.dumps(
            asdict(self, dict_factory=lambda items: {k: v for k, v in items if k != "examples"}), indent=2
        )


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """Return a share's confidence interval. Unlike the normal one, it holds for few trials and for a share of zero."""
    centre = (successes + Z**2 / 2) / (trials + Z**2)
    margin = Z * np.sqrt(successes * (trials - successes) / trials + Z**2 / 4) / (trials + Z**2)
    return max(float(centre - margin), 0.0), min(float(centre + margin), 1.0)
