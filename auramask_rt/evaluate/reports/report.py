"""What a measurement found."""

import json
from dataclasses import asdict, dataclass, field
from statistics import NormalDist

import numpy as np

from auramask_rt.evaluate.verification.conditions import JPEG_QUALITY
from auramask_rt.runtime.faces.recogniser import FALSE_ACCEPT_RATE

Shares = dict[str, float | None]
"""By judge, and None where no pair could be scored."""
Intervals = dict[str, tuple[float, float] | None]

STANDING = {True: "trained-against", False: "unseen", None: "maybe trained-against"}
CONFIDENCE = 0.95
Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
PERCENTILES = (5, 25, 50, 75, 95)


@dataclass(frozen=True)
class Judge:
    name: str
    trained_against: bool | None
    """By the first defense. Each row says for itself."""
    threshold: float
    threshold_is_published: bool


@dataclass(frozen=True)
class Group:
    name: str
    scored: int
    recall: Shares
    recall_interval: Intervals
    similarity: Shares


@dataclass(frozen=True)
class Distribution:
    mean: float
    interval: tuple[float, float]
    """Of the mean."""
    percentiles: dict[int, float]

    @classmethod
    def of(cls, values: list[float]) -> "Distribution":
        mean, reach = float(np.mean(values)), Z * float(np.std(values)) / max(len(values) - 1, 1) ** 0.5
        percentiles = dict(zip(PERCENTILES, np.percentile(values, PERCENTILES).tolist(), strict=True))
        return cls(mean, (mean - reach, mean + reach), percentiles)


@dataclass(frozen=True)
class Row:
    """One treatment of each pair's first photo."""

    name: str
    scored: int
    missed_by_judge: int
    withheld: int
    """Pairs whose photo the method would not have written."""
    recall: Shares
    similarity: Shares
    """The mean cosine of the pairs that recall counts."""
    matches_original: Shares
    recall_with_both_treated: Shares
    recall_when_relinked: Shares
    intervals: dict[str, Intervals]
    """For each of the four measures of matching."""
    groups: list[Group]
    trained_against: dict[str, bool | None] = field(default_factory=dict)
    quality: dict[str, Distribution] = field(default_factory=dict)
    ssim: float | None = None
    psnr: float | None = None
    perceptual: float | None = None
    look: str | None = None
    strength: float | None = None
    condition: str | None = None
    examples: list[str] = field(default_factory=list)
    """Faces as data URLs, for the HTML report alone."""


@dataclass(frozen=True)
class Report:
    pairs: int
    judges: list[Judge]
    rows: list[Row]
    crossings: list[Group]
    """Recall with each photo of a pair protected by another method."""
    false_accept_rate: float = FALSE_ACCEPT_RATE
    jpeg_quality: int = JPEG_QUALITY

    def to_json(self) -> str:
        return json.dumps(
            asdict(self, dict_factory=lambda items: {k: v for k, v in items if k != "examples"}), indent=2
        )


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """Unlike the usual normal interval, it stays sensible for a handful of trials and for a share of zero."""
    centre = (successes + Z**2 / 2) / (trials + Z**2)
    reach = Z * np.sqrt(successes * (trials - successes) / trials + Z**2 / 4) / (trials + Z**2)
    return max(float(centre - reach), 0.0), min(float(centre + reach), 1.0)
