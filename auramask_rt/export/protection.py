"""Whether an export still protects. A small error in the pixels can undo a defense."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from auramask_rt.evaluate.verification.conditions import through_jpeg
from auramask_rt.export.faces import Portrait
from auramask_rt.runtime.defenses import defense_for
from auramask_rt.runtime.defenses.base import FaceRequest
from auramask_rt.runtime.defenses.keys import KEY_BYTES
from auramask_rt.runtime.faces.recogniser import Recogniser, match_threshold, shared_mean, unit
from auramask_rt.runtime.looks import DEFAULT_LOOK, load_look
from auramask_rt.runtime.models.metadata import Metadata

FEWEST_FOR_A_THRESHOLD = 30


@dataclass(frozen=True)
class Protection:
    """What one judge made of the network's change alone, with no gradient steps."""

    judge: str
    trained_against: bool | None
    """None for a defense that does not name its targets."""
    similarity: float
    """The mean cosine of a face, after JPEG 75, with its own original."""
    matched: float | None
    """The share that still match it, with the threshold set on these faces. None where they are too few."""


def measure_protection(
    judges: Sequence[Recogniser], portraits: list[Portrait], metadata: Metadata, outputs: np.ndarray | None
) -> list[Protection]:
    """Judge the portraits with the network's `outputs` applied, or with None, under the look alone."""
    if not judges:
        return []
    defense, look = defense_for(metadata), load_look(metadata.look or DEFAULT_LOOK)
    posted = []
    for index, portrait in enumerate(portraits):
        # The output holds the key's effect already.
        requests = [] if outputs is None else [FaceRequest(portrait.landmarks, np.zeros(KEY_BYTES, np.uint8))]
        network = partial(_stored, np.empty(0) if outputs is None else outputs, index)
        picture = defense.render(network, portrait.pixels, defense.plan(network, portrait.pixels, requests), look)
        posted.append(Portrait(through_jpeg(picture), portrait.landmarks))

    def verdict(judge: Recogniser) -> Protection:
        before, after = (
            np.array([judge.embed(judge.crop(each.pixels, each.landmarks)) for each in group])
            for group in (portraits, posted)
        )
        before, after = unit(before - shared_mean(before)), unit(after - shared_mean(before))
        cosines = np.sum(before * after, axis=1)
        matched = float(np.mean(cosines > match_threshold(before, np.arange(len(before)))))
        return Protection(
            judge.name,
            judge.is_among(metadata.targets),
            float(cosines.mean()),
            matched if len(portraits) >= FEWEST_FOR_A_THRESHOLD else None,
        )

    return [verdict(judge) for judge in judges]


def _stored(outputs: np.ndarray, index: int, _inputs: np.ndarray) -> np.ndarray:
    return outputs[index : index + 1]
