"""The detector's first stage in a graph: a fixed number of proposals from the pyramid's sheet."""

from dataclasses import dataclass

import numpy as np
import onnx

from auramask_rt.export.graphs import ops
from auramask_rt.export.graphs.geometry import TINY, Points
from auramask_rt.export.graphs.tensor import Tensor
from auramask_rt.export.standalone.detections import Detections, cell_origins, detect_cells
from auramask_rt.export.standalone.exposure import brightened
from auramask_rt.export.standalone.pyramid import Pyramid
from auramask_rt.runtime.faces.detector_settings import DetectorSettings
from auramask_rt.runtime.faces.face import SAME_FACE_OVERLAP, overlaps
from auramask_rt.runtime.faces.proposals import SMALLEST_WHEN_HALVED, vote_weights
from auramask_rt.runtime.faces.suppression import VOTING_OVERLAP
from auramask_rt.runtime.faces.turns import COARSE_PROPOSAL_SCORE, SETTLED_SCORE


@dataclass(frozen=True)
class Proposals:
    """The best proposals, in the frame's pixels."""

    detections: Detections
    turns: Tensor
    """The quarter turns of the copy in which each was seen."""
    overflow: Tensor
    """Whether there were more, any of which may be a face."""


def propose(network: onnx.ModelProto, pyramid: Pyramid, settings: DetectorSettings, count: int) -> Proposals:
    """Search the sheet, and merge its cells as `merge_proposals` does, for `count` rounds."""
    cells = detect_cells("proposer", network, brightened(pyramid.sheet, pyramid.levels[-1]))
    factors, offsets, turns, least_scores, least_sizes = _cell_table(pyramid, settings)
    weights = vote_weights(cells.scores, cells.sizes)
    waiting = ops.where((cells.scores >= least_scores) & (cells.sizes >= least_sizes), cells.scores, 0)
    cells = cells.moved(Points(factors.real, factors.imag), Points(offsets.real, offsets.imag))
    boxes, rounds = cells.boxes, []
    for _ in range(count):
        score, best = ops.top_k(waiting[0], 1)
        overlap, turn = overlaps(ops.take(boxes, best), boxes), ops.take(turns, best)
        alike = ops.equal(turn, turns)
        rounds.append((score, turn, (overlap >= VOTING_OVERLAP) & alike & (waiting > 0)))
        # Unless a proposal is beyond doubt, refinement decides which way up its face is.
        waiting = ops.where((overlap >= SAME_FACE_OVERLAP) & (alike | (score >= SETTLED_SCORE)), 0, waiting)
    scores, seen_turns, voters = (ops.concatenate(column) for column in zip(*rounds, strict=True))
    votes = ops.where(voters, weights, 0)
    return Proposals(
        cells.averaged(votes / (votes.sum(1, keepdims=True) + TINY), scores), seen_turns, waiting.max() > 0
    )


def _cell_table(pyramid: Pyramid, settings: DetectorSettings) -> tuple[np.ndarray, ...]:
    """For each cell: the factor and the offset to the frame, the turns, and the least score and size that count."""
    x, y, strides = cell_origins(*pyramid.sheet.shape[2:])
    x, y = x + strides / 2, y + strides / 2
    # A cell between the panels belongs to the nearest, since a face that the frame cuts off has its middle there.
    distances = [
        np.hypot(x - np.clip(x, each.left, each.left + each.width), y - np.clip(y, each.top, each.top + each.height))
        for each in pyramid.panels
    ]
    rows = [
        (
            *each.to_frame(),
            each.turns,
            max(settings.proposal_score, COARSE_PROPOSAL_SCORE if each.turns else 0),
            SMALLEST_WHEN_HALVED * (each.level > (pyramid.first_turned if each.turns else pyramid.first)),
        )
        for each in pyramid.panels
    ]
    factors, offsets, *others = np.array(rows)[np.argmin(distances, axis=0)].T
    return factors, offsets, *np.real(others)
