"""The gradient steps that fit a face defense's fields to one face.

Each step lets the fields fade a little, and adds change in proportion to how far the face still is from the goal. So an
easy face ends with less change than the network gave it, and a hard one with more.

The runtime and the standalone file share this one definition. `xp` is `numpy`, or has its functions for a graph's
tensors. Planes have the inner face's size on their last two axes, and a number for each face broadcasts over them.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from auramask_rt.runtime.defenses.fields import VARIABLES, Array, expand, field_limits, guides, variable_gradients
from auramask_rt.runtime.defenses.keys import key_direction
from auramask_rt.runtime.faces.alignment import INNER_SIZE, INNER_TEMPLATE
from auramask_rt.runtime.models.metadata import Fitting

MIDDLE = (INNER_SIZE - 1) / 2
# Zoom, shift across and shift down. A recogniser's own detector aligns a face a little otherwise than ours. The views
# are fixed, not random, so that like frames of a video get like changes.
JITTERS = [(1, 0, 0), *np.random.default_rng(0).normal((1, 0, 0), (0.03, 1.2, 1.2), (23, 3))]
MIDDLE_PART = np.s_[24:80, 24:72]
"""The part of the inner face whose mean says how dark it is."""
BROADEST = min(each.grid for each in VARIABLES)
# People notice a change in the eyes first, and recognisers depend little on the eyeballs themselves.
EYE_HALF_AXES, EYES_SPARED = (8.5, 4.5), 0.8
TINY = 1e-12

Evaluate = Callable[[list[Array], np.ndarray], tuple[Array, Sequence[Array]]]
"""Is given the fields, with the gain as a logarithm, and the 2x3 matrix of a view of the changed face. Returns the
view's cosine with the original face, and the slope of its product with `steering` in each of the first three fields."""


def steering(xp: Any, settings: Fitting, identity: Array, key: Array) -> Array:
    """Return the direction that the steps move a face's embedding against: from its `identity`, toward its `key`."""
    return identity - settings.key_weight * key_direction(xp, key / np.float32(127.5) - 1, identity)


def softness_of(xp: Any, scale: Array) -> Array:
    """Return the blur that a change suffers on a face whose crop enlarges it by `scale`, as a standard deviation."""
    return 0.45 * xp.sqrt(xp.maximum(scale**2 - 1, 0))


def descend(
    xp: Any,
    settings: Fitting,
    fields: Sequence[Array],
    evaluate: Evaluate,
    *,
    grey: Array,
    level: Array,
    scale: Array,
    steps: int,
) -> tuple[list[Array], float]:
    """Return the inner face's `fields` after some `steps`, and the share that is left of the fields around it.

    Args:
        grey: the inner face's brightness, in [0, 1].
        level: the mean of its `MIDDLE_PART` in colour.
        scale: how much its crop enlarges the face.
    """
    guide_maps = {name: each * _allowed_share() for name, each in guides(xp, grey).items()}
    fields = [field * _allowed_share() for field in fields]
    # A small face can't hold the finer part of a change. It needs more of the rest, above all of the broad variables,
    # and at its size more does not show.
    boost = xp.clip(scale / settings.small_scale, 1, settings.most_boost)
    for_tone = 1 + settings.dark_boost * xp.clip(2.5 * (1 - level / settings.dark_level), 0, 1)
    weights = [
        each * for_tone * boost ** (2 if variable.grid == BROADEST else 1)
        for each, variable in zip(settings.weights, VARIABLES, strict=True)
    ]
    current, kept = [*fields[:2], xp.log1p(xp.maximum(fields[2], -0.9)), *fields[3:]], 1.0
    limits = [
        xp.maximum(settings.limit * limit, abs(field))
        for limit, field in zip(field_limits(guide_maps, weights), current, strict=False)
    ]
    goal = (settings.goal + settings.goal_per_step * steps) * for_tone
    adam, effort = _Adam(xp, settings.momentum), 1.0
    for step in range(steps):
        cosine, slopes = evaluate(current, _view(step))
        directions = zip(weights, adam.moves(variable_gradients(xp, slopes, guide_maps)), strict=True)
        moves = expand(xp, [weight * each for weight, each in directions], guide_maps)
        rate = settings.rate * (1 - step / steps)
        # At an effort of 1, adding and fading about cancel.
        effort = xp.clip(effort + settings.gain * (cosine - goal), 0, settings.most_effort)
        current = [field * (1 - settings.fade * rate) for field in current]
        current[:3] = (
            xp.clip(field - rate * effort * move, -limit, limit)
            for field, move, limit in zip(current[:3], moves, limits, strict=True)
        )
        kept *= 1 - settings.fade * rate
    current[2] = xp.expm1(current[2])
    return current, kept


@cache
def _allowed_share() -> np.ndarray:
    """The share of a change that each pixel of the inner face may have, which is little on the eyes."""
    places = np.indices((INNER_SIZE, INNER_SIZE)).T[:, :, None]
    distances = np.linalg.norm((places - INNER_TEMPLATE[:2]) / EYE_HALF_AXES, axis=-1).min(axis=-1)
    return (1 - EYES_SPARED * np.exp(-(distances**4))).astype(np.float32)


def _view(step: int) -> np.ndarray:
    zoom, across, down = JITTERS[step % len(JITTERS)]
    mirror = -1 if step % 2 else 1
    return np.array([[zoom * mirror, 0, MIDDLE * (1 - zoom * mirror) + across], [0, zoom, MIDDLE * (1 - zoom) + down]])


class _Adam:
    """Scales each variable's mean gradient by its usual size, so that what all the views agree on moves most."""

    def __init__(self, xp: Any, momentum: float) -> None:
        self._xp, self._momentum, self._count = xp, momentum, 0
        self._means: list[Array] = [0.0] * len(VARIABLES)
        self._squares: list[Array] = [0.0] * len(VARIABLES)

    def moves(self, gradients: list[Array]) -> list[Array]:
        self._count += 1
        moves = []
        for index, gradient in enumerate(gradients):
            self._means[index] += (1 - self._momentum) * (gradient - self._means[index])
            self._squares[index] += gradient * gradient
            size = self._xp.sqrt(self._squares[index] / self._count)
            # Early on a variable's own size is only a guess, and the bare sign of its gradient would be noise.
            usual = size + size.mean((-2, -1), keepdims=True) / self._count + TINY
            moves.append(self._means[index] / (1 - self._momentum**self._count) / usual)
        return moves
