"""Decides whether a picture can keep its transparency.

An alpha channel can draw a face by itself, which then appears on some backgrounds, and no change to the colours hides
it. So only a cut-out keeps its alpha channel: a mostly solid picture in which every face is opaque. Any other picture
is flattened, which means blended onto one background for good.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import cv2
import numpy as np

from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.face import Face
from auramask_rt.runtime.parallel import parallel_map

Layer = tuple[np.ndarray, np.ndarray]
"""RGB pixels, and their alpha channel."""

WHITE, GREY, BLACK = 255, 128, 0
FAINT_LEVELS = 7
"""Alpha this near to 0 or 255 counts as clear or opaque. Background removers and lossy codecs leave such noise."""
EDGE_SHARE = 0.01
"""How far from an outline such faint alpha is kept, as a share of the picture's longer side."""
MIN_SOLID_SHARE = 0.5
"""The share of a cut-out's visible pixels that must lie inside opaque areas. A translucent picture has less."""
MIN_COLOUR_SPREAD = 4
"""The standard deviation that a cut-out's colours must have. A stencil has one colour, and draws with its alpha."""
DITHER_WINDOW, DITHER_SHARE = 48, 0.3
"""A square of this side is dithered if the alpha jumps at more than this share of its pixels."""
MAX_OPEN_SHARE = 0.05
"""The share of a face, between its eyes and its mouth, that may be other than opaque."""
MAX_FRAMES_COMPARED = 8
"""How many of an animation's frames are used to choose its background."""


def settle_transparency(layers: Sequence[Layer]) -> list[tuple[np.ndarray, np.ndarray | None]]:
    """Return a photo, or all frames of an animation, either as cut-outs or flattened, with no alpha channel."""
    if all(alpha.min() >= 255 - FAINT_LEVELS for _, alpha in layers):
        return [(pixels, None) for pixels, _ in layers]
    cleaned = [_without_hidden_parts(*layer) for layer in layers]
    if _is_mostly_solid_colour(cleaned) and not any(parallel_map(_alpha_may_draw_a_face, cleaned)):
        return list(cleaned)
    background = best_background(layers[:: -(-len(layers) // MAX_FRAMES_COMPARED)])
    return [(flattened(*layer, background), None) for layer in layers]


def flattened(pixels: np.ndarray, alpha: np.ndarray, background: int) -> np.ndarray:
    """Blend RGB pixels onto a background of one grey level."""
    weights = cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB)
    behind = cv2.convertScaleAbs(255 - weights, alpha=background / 255)
    return cv2.add(cv2.multiply(pixels, weights, scale=1 / 255), behind)


def best_background(layers: Sequence[Layer]) -> int:
    """Return the grey level that shows the most faces. Of equals, take white unless another shows far more detail."""
    detector = _bundled_detector()

    def merit(background: int) -> tuple[int, float]:
        faces, contrast = 0, 0.0
        for pixels, alpha in layers:
            view = flattened(pixels, alpha, background)
            faces += sum(face.score >= detector.confident_score for face in detector(view))
            contrast += float(cv2.meanStdDev(view, mask=alpha)[1].mean())
        return faces, contrast * (1.25 if background == WHITE else 1)

    return max((WHITE, BLACK, GREY), key=merit)


def _without_hidden_parts(pixels: np.ndarray, alpha: np.ndarray) -> Layer:
    """Erase what no viewer shows but anyone can uncover: faint patterns in the alpha, and colours under clear parts."""
    reach = np.ones((2 * max(round(EDGE_SHARE * max(alpha.shape)), 1) + 1,) * 2, np.uint8)
    cleaned = alpha.copy()
    cleaned[cv2.erode(alpha, reach) >= 255 - FAINT_LEVELS] = 255
    cleaned[cv2.dilate(alpha, reach) <= FAINT_LEVELS] = 0
    return cv2.copyTo(pixels, cleaned, np.full_like(pixels, WHITE)), cleaned


def _is_mostly_solid_colour(layers: Sequence[Layer]) -> bool:
    solid, visible, spread = 0, 0, 0.0
    for pixels, alpha in layers:
        inside = cv2.erode((alpha >= 255 - FAINT_LEVELS).view(np.uint8), np.ones((3, 3)))
        solid, visible = solid + cv2.countNonZero(inside), visible + int(np.count_nonzero(alpha > FAINT_LEVELS))
        spread = max(spread, float(cv2.meanStdDev(pixels, mask=inside)[1].max()))
    return solid >= MIN_SOLID_SHARE * visible and spread >= MIN_COLOUR_SPREAD


def _alpha_may_draw_a_face(layer: Layer) -> bool:
    """Dithering is enough by itself, since a detector can miss a dithered face that the eye sees well."""
    alpha = layer[1]
    jumps = cv2.threshold(cv2.absdiff(alpha, np.roll(alpha, 1, axis=1)), 127, 255, cv2.THRESH_BINARY)[1]
    if cv2.blur(jumps, (DITHER_WINDOW, DITHER_WINDOW), borderType=cv2.BORDER_CONSTANT).max() > 255 * DITHER_SHARE:
        return True
    # Tentative detections count too: a needless flattening costs less than a face left in the alpha.
    return any(_is_partly_open(face, alpha) for view in _views(*layer) for face in _bundled_detector()(view))


def _views(pixels: np.ndarray, alpha: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the ways to see a picture: with its alpha ignored, on white, on black, and the alpha by itself."""
    if alpha.min() == 255:
        return
    yield pixels
    yield flattened(pixels, alpha, BLACK)
    channels = [alpha]
    if (translucent := alpha[(alpha > 0) & (alpha < 255)]).size:
        yield flattened(pixels, alpha, WHITE)
        # A face can be drawn in a narrow range of levels, so the commonest get the most contrast.
        ranks = np.bincount(translucent, minlength=256).cumsum() * 255 // translucent.size
        channels.append(cv2.LUT(alpha, ranks.astype(np.uint8)))
    for channel in channels:
        yield cv2.cvtColor(channel, cv2.COLOR_GRAY2RGB)
        yield cv2.cvtColor(255 - channel, cv2.COLOR_GRAY2RGB)


def _is_partly_open(face: Face, alpha: np.ndarray) -> bool:
    features = np.zeros_like(alpha)
    cv2.fillConvexPoly(features, cv2.convexHull(face.landmarks.round().astype(np.int32)), 1)
    levels = alpha[features > 0]
    # Where all is clear, the detection is a false positive.
    return bool(levels.any() and np.mean(levels < 255 - FAINT_LEVELS) > MAX_OPEN_SHARE)


@cache
def _bundled_detector() -> Detector:
    return Detector()
