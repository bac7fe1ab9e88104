"""Reduces a graph's refined proposals to one detection for each face."""

import numpy as np

from auramask_rt.export.graphs import ops
from auramask_rt.export.graphs.tensor import Tensor
from auramask_rt.export.standalone.detections import Detections
from auramask_rt.runtime.faces.detector_settings import DetectorSettings
from auramask_rt.runtime.faces.face import SAME_FACE_OVERLAP, overlaps
from auramask_rt.runtime.faces.suppression import PART_SIZE


def kept_scores(faces: Detections, searches: Tensor, settings: DetectorSettings) -> Tensor:
    """Return each detection's score, or 0 where the runtime's detector would drop it.

    Args:
        searches: the search that proposed each, of which 0 is the upright one.
    """
    scores = faces.scores
    # Every search has false positives, so only the upright one and that of the best face give tentative detections.
    expected = ops.equal(searches, 0) | ops.equal(searches, ops.take(searches, ops.top_k(scores, 1)[1]))
    found = (scores >= settings.confident_score) | ((scores >= settings.tentative_score) & expected)
    repeats = (overlaps(faces.boxes, faces.boxes) >= SAME_FACE_OVERLAP) & ~ops.equal(searches[:, None], searches)
    displaces = precedes(scores) & (repeats | _parts(faces, settings.nested_score))
    # A detection that is dropped displaces no other. After an even number of rounds, any doubt keeps a face.
    kept = found
    for _ in range(2):
        kept = found & ~(displaces & kept[:, None]).any(0)
    return ops.where(kept, scores, 0)


def precedes(values: Tensor) -> Tensor:
    """Tell at [i, j] whether i comes before j when `values` are sorted, largest first."""
    is_earlier = np.triu(np.ones((len(values),) * 2, bool), 1)
    return (values[:, None] > values) | (ops.equal(values[:, None], values) & is_earlier)


def _parts(faces: Detections, nested_score: float) -> Tensor:
    """Tell at [i, j] whether j is an eye or a cheek of i, as `without_parts` does."""
    halves, sizes = faces.halves, faces.sizes
    near = (faces.landmarks[..., None] - faces.centres).map(abs)
    on_a_feature = ((near.x <= halves.x / 2) & (near.y <= halves.y / 2)).any(0)
    room = halves[:, None] - halves - (faces.centres[:, None] - faces.centres).map(abs) + sizes / 4
    lies_on = (room.x > 0) & (room.y > 0) & (sizes < sizes[:, None] * PART_SIZE)
    is_strong = faces.scores >= nested_score
    return on_a_feature | (lies_on & is_strong[:, None] & ~is_strong)
