"""What a measurement found."""

from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np

from auramask_rt.evaluate.conditions import JPEG_QUALITY
from auramask_rt.evaluate.recogniser import FALSE_ACCEPT_RATE

Shares = dict[str, float | None]
"""By judge, and None where no pair could be scored."""
Intervals = dict[str, tuple[float, float] | None]

STANDING = {True: "trained-against", False: "unseen", None: "maybe trained-against"}
CONFIDENCE = 0.95


@dataclass(frozen=True)
class Judge:
    name: str
    trained_against: bool | None
    threshold: float


@dataclass(frozen=True)
class Group:
    name: str
    scored: int
    recall: Shares
    recall_interval: Intervals
    similarity: Shares


@dataclass(frozen=True)
class Row:
    """One treatment of each pair's first photo."""

    name: str
    scored: int
    missed_by_judge: int
    withheld: int
    """Pairs whose photo `apply` would not have written, having found no face."""
    recall: Shares
    recall_interval: Intervals
    similarity: Shares
    """The mean cosine of the pairs that recall counts."""
    matches_original: Shares
    recall_with_both_treated: Shares
    recall_when_relinked: Shares
    """With both treated, and the threshold set again on treated photos of different people."""
    groups: list[Group] = field(default_factory=list)
    ssim: float | None = None
    psnr: float | None = None
    perceptual: float | None = None
    look: str | None = None
    strength: float | None = None
    """None where no defense was applied."""
    condition: str | None = None


@dataclass(frozen=True)
class Report:
    pairs: int
    judges: list[Judge]
    rows: list[Row]
    false_accept_rate: float = FALSE_ACCEPT_RATE
    jpeg_quality: int = JPEG_QUALITY


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """Unlike the usual normal interval, it stays sensible for a handful of trials and for a share of zero."""
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    centre = (successes + z * z / 2) / (trials + z * z)
    reach = z * np.sqrt(successes * (trials - successes) / trials + z * z / 4) / (trials + z * z)
    return max(float(centre - reach), 0.0), min(float(centre + reach), 1.0)
