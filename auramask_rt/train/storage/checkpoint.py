"""A run's folder: the checkpoint that resumes it, and labels that are slow to make."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import keras
import numpy as np
from pydantic import ValidationError

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.files import atomic_path
from auramask_rt.train.recipe import Schedule

FORMAT_VERSION = 1
CHECKPOINT = "checkpoint.npz"
DAMAGE = (OSError, ValueError, KeyError, EOFError, BadZipFile)
# A resumed run may be made longer or shorter, or move to other devices; anything else would be another run.
ADJUSTABLE = {"steps", "minutes", "data_parallel"}


@dataclass
class Progress:
    """How many steps a run has taken, and how long they took."""

    step: int = 0
    seconds: float = 0.0


def checkpoint_recipe(output: Path) -> dict[str, Any]:
    """Return the settings of the run that `output` would resume, or none if it has no readable checkpoint."""
    try:
        with np.load(output.with_suffix(".run") / CHECKPOINT) as stored:
            return json.loads(stored["header"].item())["recipe"]
    except DAMAGE:
        return {}


class RunFolder:
    """The folder beside the `.keras` file `output`. It refuses a checkpoint that another recipe made."""

    def __init__(self, output: Path, recipe: Schedule) -> None:
        if output.suffix != ".keras":
            raise AurartError(f"{output}: the output's name must end in .keras")
        self.path = output.with_suffix(".run")
        self.samples = self.path / "samples.png"
        self.logs = self.path / "logs"
        self._checkpoint = self.path / CHECKPOINT
        self._recipe = recipe
        if output.exists() and not self._checkpoint.exists():
            raise AurartError(f"{output}: exists, and has no checkpoint to resume from. Choose another output.")
        self.progress, self._values = self._read() if self._checkpoint.exists() else (Progress(), [])

    def _read(self) -> tuple[Progress, list[np.ndarray]]:
        try:
            with np.load(self._checkpoint) as stored:
                header = json.loads(stored["header"].item())
                values = [stored[f"arr_{index}"] for index in range(len(stored) - 1)]
        except DAMAGE as error:
            raise AurartError(f"{self._checkpoint}: not a checkpoint ({error}). Delete it to start again.") from error
        if header["format_version"] > FORMAT_VERSION:
            raise AurartError(f"{self._checkpoint}: written by a newer release. Upgrade auramask-rt.")
        # A setting that the checkpoint's release lacked stands at its default, which does what that release did.
        try:
            before = type(self._recipe).model_validate_json(json.dumps(header["recipe"]))
            changed = [key for key, value in self._recipe if key not in ADJUSTABLE and value != getattr(before, key)]
        except ValidationError:
            changed = ["kind"]
        if changed:
            raise AurartError(
                f"{self._checkpoint}: belongs to a run with other settings ({', '.join(changed)}). "
                "Choose another output, or delete it to start again."
            )
        return Progress(header["step"], header["seconds"]), values

    def restore(self, variables: list[keras.Variable]) -> None:
        """Give `variables` the checkpoint's values, if there is one."""
        if self._values:
            for variable, value in zip(variables, self._values, strict=True):
                variable.assign(value)

    def save(self, variables: list[keras.Variable]) -> None:
        """Replace the checkpoint, unless a value is not finite."""
        header = {"format_version": FORMAT_VERSION, "recipe": self._recipe.model_dump(mode="json")}
        values = [variable.numpy() for variable in variables]
        if not all(np.isfinite(each).all() for each in values):
            raise AurartError(f"the weights are not finite at step {self.progress.step}. Lower learning_rate.")
        with atomic_path(self._checkpoint) as partial:
            np.savez(partial, *values, header=json.dumps(header | vars(self.progress)))

    def cache_path(self, name: str, sources: Iterable[Path]) -> Path:
        """Name a file for an array that holds for as long as the `sources` stay the same."""
        stamps = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in sources]
        return self.path / f"{name}-{hashlib.sha256(json.dumps(stamps).encode()).hexdigest()[:12]}.npy"

    def cached(self, name: str, sources: Iterable[Path], compute: Callable[[], np.ndarray]) -> np.ndarray:
        """Return `compute()`, which is kept for as long as the `sources` stay the same."""
        if not (path := self.cache_path(name, sources)).exists():
            result = compute()
            with atomic_path(path) as partial:
                np.save(partial, result)
        return np.load(path)
