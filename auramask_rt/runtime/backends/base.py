"""The interface that every backend offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.models.properties import RunSettings
from auramask_rt.runtime.parallel import parallel_map

Tensors = dict[str, np.ndarray]


@dataclass(frozen=True)
class TensorSpec:
    """The type and shape of one of a graph's inputs or outputs. None stands for an axis of any length."""

    dtype: np.dtype
    shape: tuple[int | None, ...]

    @property
    def is_batched(self) -> bool:
        """Whether the first axis is a batch of any length."""
        return self.shape[:1] == (None,)

    def shape_at(self, batch: int) -> tuple[int, ...]:
        """Return the shape for a batch of this length."""
        return tuple(batch if size is None else size for size in self.shape)

    def __str__(self) -> str:
        return f"{self.dtype} [{', '.join('N' if size is None else str(size) for size in self.shape)}]"


def check_fixed_shapes(specs: Mapping[str, TensorSpec], source: Path) -> None:
    """Raise `AurartError` if a tensor has an axis of unknown length after its first."""
    for name, spec in specs.items():
        if None in spec.shape[1:]:
            raise AurartError(f"{source}: only the first axis of {name!r} may vary, but it is {spec}")


class Backend(ABC):
    """Runs one graph. Several threads may call it at once. Close it, or use it in a `with` block.

    A graph either has fixed shapes, or a leading batch axis on every output and on some or all of its inputs.
    The items of a batch must not depend on each other, since a batch may be run in parts.

    Attributes:
        path: the file that was opened.
        inputs, outputs: each tensor's type and shape, by name.
        properties: the file's metadata properties.
        settings: the precision and the engine settings that those properties ask for.
        notes: why `"auto"` passed over each faster backend that is installed.
    """

    name: str
    max_batch = 1
    """Longer batches are split. On a CPU, single items stay in the cache and share the cores evenly."""
    warm_up_runs = 1
    """How many calls it takes to go through every path that later calls use."""

    def __init__(
        self, path: Path, inputs: dict[str, TensorSpec], outputs: dict[str, TensorSpec], properties: dict[str, str]
    ) -> None:
        self.path, self.inputs, self.outputs, self.properties = path, inputs, outputs, properties
        self.settings = RunSettings.from_properties(properties, path)
        self.notes: list[str] = []
        self._batched = [name for name, spec in inputs.items() if spec.is_batched]
        check_fixed_shapes(inputs, path)
        for name, spec in outputs.items():
            if self._batched and not spec.is_batched:
                raise AurartError(f"{path}: it takes a batch, but its output {name!r} is {spec}, with no batch axis")

    def run(self, inputs: Mapping[str, np.ndarray]) -> Tensors:
        """Run the graph, and return every output by name, in arrays that the caller owns.

        Raises `ValueError` if the names, types or shapes of `inputs` are not the graph's.
        """
        count = self._batch_length(inputs)
        if not count:
            return {name: np.empty(spec.shape_at(0), spec.dtype) for name, spec in self.outputs.items()}
        if count <= self.max_batch:
            return self._run(dict(inputs), count)

        def run_part(start: int) -> Tensors:
            part = {name: inputs[name][start : start + self.max_batch] for name in self._batched}
            return self._run({**inputs, **part}, min(self.max_batch, count - start))

        parts = list(parallel_map(run_part, range(0, count, self.max_batch)))
        return {name: np.concatenate([part[name] for part in parts]) for name in self.outputs}

    def _batch_length(self, inputs: Mapping[str, np.ndarray]) -> int:
        """Check `inputs`, and return the length of their batch, which is 1 for fixed shapes."""
        if inputs.keys() != self.inputs.keys():
            raise ValueError(f"{self.path.name} takes the inputs {list(self.inputs)}, not {list(inputs)}")
        count = next((len(inputs[name]) for name in self._batched if inputs[name].ndim), 1)
        for name, spec in self.inputs.items():
            array = inputs[name]
            if array.dtype != spec.dtype or array.shape != spec.shape_at(count):
                expected = f"{spec} with N = {count}" if spec.is_batched else spec
                came = TensorSpec(array.dtype, array.shape)
                raise ValueError(f"{self.path.name} takes {name!r} as {expected}, not {came}")
        return count

    @abstractmethod
    def _run(self, inputs: Tensors, count: int) -> Tensors:
        """Run one checked batch of `count` items, from 1 to `max_batch`, and return new arrays."""

    def close(self) -> None:  # noqa: B027  (only a GPU has anything to free)
        """Free what the backend holds."""

    def __enter__(self) -> "Backend":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
