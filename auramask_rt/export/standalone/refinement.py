"""The detector's second stage in a graph. It views each proposal upright, mirrored and at a good size."""

from dataclasses import replace

import numpy as np
import onnx

from auramask_rt.export.graphs import ops
from auramask_rt.export.graphs.geometry import TINY, Points, choose
from auramask_rt.export.standalone.detections import Detections, detect_cells
from auramask_rt.export.standalone.exposure import brightened, stretched
from auramask_rt.export.standalone.pyramid import Pyramid
from auramask_rt.runtime.faces.detector_settings import DetectorSettings
from auramask_rt.runtime.faces.face import overlaps
from auramask_rt.runtime.faces.refinement import (
    BOX_SHARE,
    FACE,
    LEAN_DEGREES,
    MIDDLE,
    MIRRORED,
    MOST_ZOOM,
    SEEN_OVERLAP,
    SIDE,
    SMALLEST_TURNED,
    combined_score,
)

VIEW_MIDDLE = (SIDE - 1) / 2


def refine(network: onnx.ModelProto, pyramid: Pyramid, proposals: Detections, settings: DetectorSettings) -> Detections:
    """Do as `refine_proposals` does, but with one view of each proposal, however steeply it leans."""
    seen = _view(network, pyramid, proposals)
    scores = combined_score(ops, proposals.scores, seen.scores, proposals.sizes, settings)
    leans = (seen.rightward * proposals.rightward.conjugate()).x < np.cos(np.radians(LEAN_DEGREES))
    levelled = leans & (seen.scores >= settings.tentative_score) & (proposals.sizes >= SMALLEST_TURNED)
    share = ops.where(seen.scores > 0, BOX_SHARE, 0)
    return Detections(
        ops.where(proposals.scores > 0, scores, 0),
        proposals.centres + (seen.centres - proposals.centres) * share,
        proposals.halves + (seen.halves - proposals.halves) * share,
        choose(levelled, seen.landmarks, proposals.landmarks),
    )


def _view(network: onnx.ModelProto, pyramid: Pyramid, faces: Detections) -> Detections:
    count, (height, width) = len(faces.scores), pyramid.levels[0].shape[2:]
    distance = ops.maximum(faces.sizes / FACE, 1 / MOST_ZOOM)
    step, each_face = faces.rightward * distance, np.s_[:, None, None]
    places = _mirrored(Points.of_pixels(SIDE, SIDE)) * step[each_face] + faces.centres[each_face]
    inside = (abs(places.x - (width - 1) / 2) < width / 2) & (abs(places.y - (height - 1) / 2) < height / 2)
    views = pyramid.cut(places, distance[each_face]) * inside.astype(np.float32)[:, None]
    views = brightened(views, views[..., MIDDLE, MIDDLE])
    cells = detect_cells("refiner", network, stretched(views, views[..., MIDDLE, MIDDLE]))
    cells = replace(cells, centres=_mirrored(cells.centres), landmarks=_mirrored(cells.landmarks))
    expected = replace(faces, centres=faces.centres * 0, halves=faces.halves * (1 / distance))
    # Every view's box is compared with every view's cells, and each keeps its own.
    overlap = (overlaps(expected.boxes, cells.boxes).reshape(count, count, -1) * np.eye(count)[..., None]).sum(0)
    scores = ops.where(overlap > SEEN_OVERLAP, cells.scores, 0)
    best = scores.max(1, keepdims=True)
    chosen = (scores >= best).astype(np.float32)
    seen = cells.averaged(chosen / (chosen.sum(1, keepdims=True) + TINY), best).moved(step, faces.centres)
    return replace(seen, landmarks=seen.landmarks.map(lambda each: ops.take(each, MIRRORED)))


def _mirrored(places: Points) -> Points:
    """Measure places in a view from its middle, and undo its mirroring."""
    return Points(VIEW_MIDDLE - places.x, places.y - VIEW_MIDDLE)
