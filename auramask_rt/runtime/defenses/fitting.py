"""Fits a face defense's fields to one face, by a few gradient steps against the bundled recogniser.

Each step lets the fields fade a little, and adds change in proportion to how far the face still is from the goal. So an
easy face ends with less change than the network gave it, and a hard one with more.
"""

import cv2
import numpy as np

from auramask_rt.runtime.backends import open_backend
from auramask_rt.runtime.defenses.fields import VARIABLES, expand, field_limits, guides, variable_gradients
from auramask_rt.runtime.defenses.keys import key_direction
from auramask_rt.runtime.faces.alignment import INNER_COLUMNS, INNER_ROWS, INNER_SIZE, AlignedCrop, scale_of
from auramask_rt.runtime.faces.recogniser import BUNDLED_RECOGNISER, gradient_path
from auramask_rt.runtime.models.metadata import Fitting

SIZE = (INNER_SIZE, INNER_SIZE)
PLACES = np.indices(SIZE, np.float32)[::-1]
MIDDLE = (INNER_SIZE - 1) / 2
# Zoom, shift across and shift down. A recogniser's own detector aligns a face a little otherwise than ours. The views
# are fixed, not random, so that like frames of a video get like changes.
JITTERS = [(1, 0, 0), *np.random.default_rng(0).normal((1, 0, 0), (0.03, 1.2, 1.2), (23, 3))]
MIDDLE_PART = np.s_[24:80, 24:72]
BROADEST = min(each.grid for each in VARIABLES)
TINY = 1e-12


class Fitter:
    """Runs the bundled recogniser's gradient graph on `backend`. Several threads may use it at once."""

    def __init__(self, settings: Fitting, backend: str) -> None:
        self._settings = settings
        # TensorRT-RTX has no FP32 matrix product on Turing, where "auto" goes on to the CPU.
        self._graph = open_backend(gradient_path(BUNDLED_RECOGNISER), "auto" if backend == "tensorrt" else backend)

    def fit(
        self, crop: AlignedCrop, fields: np.ndarray, *, identity: np.ndarray, key: np.ndarray, steps: int
    ) -> np.ndarray:
        """Return the crop's `fields` after some `steps` away from `identity`, the unchanged face's embedding."""
        settings, inner = self._settings, (INNER_ROWS, INNER_COLUMNS)
        face = crop.pixels[inner] / np.float32(255)
        guide_maps = guides(np, cv2.cvtColor(face, cv2.COLOR_RGB2GRAY))
        direction = identity - settings.key_weight * key_direction(np, key / np.float32(127.5) - 1, identity)
        # A small face has few pixels, which can't hold the finer part of a change.
        softness = 0.45 * max(scale_of(crop.matrix) ** 2 - 1, 0) ** 0.5
        # It needs more of the rest, above all of the broad variables, and at its size more does not show.
        boost = float(np.clip(scale_of(crop.matrix) / settings.small_scale, 1, settings.most_boost))
        darkness = np.clip(2.5 * (1 - face[MIDDLE_PART].mean() / settings.dark_level), 0, 1)
        for_tone = 1 + settings.dark_boost * float(darkness)
        weights = [
            each * for_tone * boost ** (2 if variable.grid == BROADEST else 1)
            for each, variable in zip(settings.weights, VARIABLES, strict=True)
        ]
        current, kept = fields[inner].transpose(2, 0, 1).copy(), 1.0
        current[2] = np.log1p(np.maximum(current[2], -0.9))
        limits = np.maximum(settings.limit * field_limits(guide_maps, weights), np.abs(current[:3]))
        goal = (settings.goal + settings.goal_per_step * steps) * for_tone
        adam, effort = _Adam(settings.momentum), 1.0
        for step in range(steps):
            embedding, slopes = self._evaluate(face, current, direction, softness, step)
            moves = zip(weights, adam.moves(variable_gradients(slopes, guide_maps)), strict=True)
            move = np.array(expand(np, [weight * each for weight, each in moves], guide_maps))
            rate = settings.rate * (1 - step / steps)
            # At an effort of 1, adding and fading about cancel.
            effort = float(np.clip(effort + settings.gain * (embedding @ identity - goal), 0, settings.most_effort))
            current *= 1 - settings.fade * rate
            current[:3] = np.clip(current[:3] - rate * effort * move, -limits, limits)
            kept *= 1 - settings.fade * rate
        current[2] = np.expm1(current[2])
        fields = fields * np.float32(kept)
        fields[inner] = current.transpose(1, 2, 0)
        return fields

    def _evaluate(
        self, face: np.ndarray, fields: np.ndarray, direction: np.ndarray, softness: float, step: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the changed face's embedding, and the slope of its product with `direction` in each field."""
        warped = cv2.remap(
            face, PLACES[0] + fields[0], PLACES[1] + fields[1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )
        gain = np.exp(fields[2])[..., None]
        changed = np.clip(warped * gain + fields[3, ..., None], 0, 1)
        seen = face + cv2.GaussianBlur(changed - face, (0, 0), softness) if softness else changed
        zoom, across, down = JITTERS[step % len(JITTERS)]
        mirror = -1 if step % 2 else 1
        view = np.array(
            [[zoom * mirror, 0, MIDDLE * (1 - zoom * mirror) + across], [0, zoom, MIDDLE * (1 - zoom) + down]]
        )
        image = cv2.warpAffine(seen, view, SIZE, borderMode=cv2.BORDER_REPLICATE).transpose(2, 0, 1)
        result = self._graph.run({"image": np.ascontiguousarray(image)[None], "direction": direction[None]})
        slope = cv2.warpAffine(
            cv2.merge(list(result["gradient"][0])), view, SIZE, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        )
        slope = (cv2.GaussianBlur(slope, (0, 0), softness) if softness else slope) * (changed < 1)
        # The warp is under about a pixel, so the picture's own slopes serve for its gradient.
        effects = (*(cv2.Sobel(changed, -1, *axis, ksize=1, scale=0.5) for axis in ((1, 0), (0, 1))), changed)
        return result["embedding"][0], np.array([cv2.transform(slope * each, np.ones((1, 3))) for each in effects])

    def close(self) -> None:
        """Free what the backend holds."""
        self._graph.close()


class _Adam:
    """Scales each variable's mean gradient by its usual size, so that what all the views agree on moves most."""

    def __init__(self, momentum: float) -> None:
        self._momentum, self._count = momentum, 0
        self._means: list[np.ndarray] = []
        self._squares: list[np.ndarray] = []

    def moves(self, gradients: list[np.ndarray]) -> list[np.ndarray]:
        if not self._count:
            self._means, self._squares = ([np.zeros_like(each) for each in gradients] for _ in range(2))
        self._count += 1
        moves = []
        for gradient, mean, squares in zip(gradients, self._means, self._squares, strict=True):
            mean += (1 - self._momentum) * (gradient - mean)
            squares += gradient * gradient
            size = np.sqrt(squares / self._count)
            # Early on a variable's own size is only a guess, and the bare sign of its gradient would be noise.
            moves.append(mean / (1 - self._momentum**self._count) / (size + size.mean() / self._count + TINY))
        return moves
