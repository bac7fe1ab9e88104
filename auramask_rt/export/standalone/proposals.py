"""The detector's first stage in a graph: a fixed number of proposals from the pyramid's sheet."""

from dataclasses import dataclass
from math import prod

import numpy as np
import onnx

from auramask_rt.export.graphs import ops
from auramask_rt.export.graphs.geometry import TINY, Points
from auramask_rt.export.graphs.tensor import Tensor
from auramask_rt.export.standalone.detections import Detections, cell_origins, detect_cells
from auramask_rt.export.standalone.exposure import brightened
from auramask_rt.export.standalone.pyramid import SEARCHES, Pyramid
from auramask_rt.runtime.faces.detector_settings import DetectorSettings
from auramask_rt.runtime.faces.face import SAME_FACE_OVERLAP, overlaps
from auramask_rt.runtime.faces.proposals import SMALLEST_WHEN_HALVED, vote_weights
from auramask_rt.runtime.faces.suppression import VOTING_OVERLAP
from auramask_rt.runtime.faces.turns import COARSE_PROPOSAL_SCORE, SETTLED_SCORE, UPSIDE_DOWN

# A search from half size underrates small faces. Every slot is refined, full or not, so spare ones then take upright
# proposals down to this share of the least score.
SPARE_SHARE = 0.25
# A face may be proposed by two searches, and false proposals grow with the area that is searched.
SLOTS_PER_FACE, SPARE_SLOTS, PIXELS_PER_SPARE_SLOT = 2, 4, 250_000


@dataclass(frozen=True)
class Proposals:
    """The best proposals, in the frame's pixels."""

    detections: Detections
    searches: Tensor
    """The index in `SEARCHES` of the search that saw each."""
    overflow: Tensor
    """Whether there were more, any of which may be a face."""


def propose(network: onnx.ModelProto, pyramid: Pyramid, settings: DetectorSettings, max_faces: int) -> Proposals:
    """Search the sheet, and merge its cells as `merge_proposals` does, into enough proposals for `max_faces`."""
    count = SLOTS_PER_FACE * max_faces + SPARE_SLOTS + prod(pyramid.sheet.shape[2:]) // PIXELS_PER_SPARE_SLOT
    cells = detect_cells("proposer", network, brightened(pyramid.sheet, pyramid.levels[-1]))
    factors, offsets, searches, least_scores, least_sizes, most_scores, settling_scores = _cell_table(pyramid, settings)
    weights = vote_weights(cells.scores, cells.sizes)
    waiting = ops.where(
        (cells.scores >= least_scores) & (cells.sizes >= least_sizes), ops.minimum(cells.scores, most_scores), 0
    )
    cells = cells.moved(Points(factors.real, factors.imag), Points(offsets.real, offsets.imag))
    boxes, rounds = cells.boxes, []
    for _ in range(count):
        score, best = ops.top_k(waiting[0], 1)
        overlap, search = overlaps(ops.take(boxes, best), boxes), ops.take(searches, best)
        alike = ops.equal(search, searches)
        rounds.append((score, search, (overlap >= VOTING_OVERLAP) & alike & (waiting > 0)))
        waiting = ops.where((overlap >= SAME_FACE_OVERLAP) & (alike | (score >= settling_scores)), 0, waiting)
    scores, seen_by, voters = (ops.concatenate(column) for column in zip(*rounds, strict=True))
    votes = ops.where(voters, weights, 0)
    return Proposals(
        cells.averaged(votes / (votes.sum(1, keepdims=True) + TINY), scores),
        seen_by,
        waiting.max() >= settings.proposal_score,
    )


def _cell_table(pyramid: Pyramid, settings: DetectorSettings) -> tuple[np.ndarray, ...]:
    """For each cell: the factor and the offset to the frame, its search, and the least score and size that count.

    Then come its highest score, and the score from which another search's proposal displaces it unrefined.
    """
    x, y, strides = cell_origins(*pyramid.sheet.shape[2:])
    x, y = x + strides / 2, y + strides / 2
    # A cell between the panels belongs to the nearest, since a face that the frame cuts off has its middle there.
    distances = [
        np.hypot(x - np.clip(x, each.left, each.left + each.width), y - np.clip(y, each.top, each.top + each.height))
        for each in pyramid.panels
    ]
    least_upright = settings.proposal_score * (SPARE_SHARE if pyramid.first_levels[0] else 1)
    rows = [
        (
            *each.to_frame(),
            each.search,
            max(settings.proposal_score, COARSE_PROPOSAL_SCORE) if each.search else least_upright,
            SMALLEST_WHEN_HALVED * (each.level > pyramid.first_levels[each.search]),
            # A clear face goes to the upright search, whose landmarks are more exact than a faint copy's.
            settings.upright_score - 0.01 if SEARCHES[each.search][1] else 1,
            SETTLED_SCORE if not each.search or SEARCHES[each.search] == UPSIDE_DOWN else settings.upright_score,
        )
        for each in pyramid.panels
    ]
    factors, offsets, *others = np.array(rows)[np.argmin(distances, axis=0)].T
    return factors, offsets, *np.real(others)
