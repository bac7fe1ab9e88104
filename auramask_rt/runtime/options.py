"""What a user chooses about how pictures are protected."""

from typing import NamedTuple

from auramask_rt.runtime.errors import AurartError


class Steps(NamedTuple):
    """How many gradient steps each face gets."""

    photo: int
    video: int
    live: int


EFFORTS = {"fast": Steps(0, 0, 0), "normal": Steps(6, 4, 2), "best": Steps(12, 8, 3)}
DEFAULT_EFFORT = "normal"
MAX_STRENGTH = 3.0


def check_options(strength: float, effort: str, seed: int | None) -> None:
    """Raise `AurartError` for a value that is out of range."""
    if not 0 < strength <= MAX_STRENGTH:
        raise AurartError(f"strength must be above 0 and at most {MAX_STRENGTH:g}, not {strength:g}")
    if effort not in EFFORTS:
        raise AurartError(f"no effort is called {effort!r}; choose from {', '.join(EFFORTS)}")
    if seed is not None and seed < 0:
        raise AurartError(f"the seed must be 0 or more, not {seed}")
