"""What every backend offers."""

from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.models.metadata import INPUT_NAME, OUTPUT_NAME, Metadata
from auramask_rt.runtime.parallel import parallel_map


class Backend(ABC):
    """Runs one defense's network. Several threads may call it at once."""

    name: str
    metadata: Metadata
    # On a CPU, single pictures stay in the cache and share the cores evenly.
    max_batch = 1
    runs_to_settle = 1
    """After this many calls, every later one takes the same route."""

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """uint8 RGB pictures to the network's uint8 outputs, in an array that the caller owns."""
        expected = self.metadata.input_shape
        if images.dtype != np.uint8 or images.shape[1:] != expected:
            raise ValueError(f"expected uint8 pictures of {expected}, not {images.dtype} of {images.shape[1:]}")
        outputs = np.empty((len(images), *self.metadata.output_shape), np.uint8)

        def run(start: int) -> None:
            batch = slice(start, start + self.max_batch)
            self._run(np.ascontiguousarray(images[batch]), outputs[batch])

        list(parallel_map(run, range(0, len(images), self.max_batch)))
        return outputs

    @abstractmethod
    def _run(self, images: np.ndarray, outputs: np.ndarray) -> None:
        """Fill `outputs` for one batch of at most `max_batch`."""

    def _check_tensors(self, path: Path, tensors: dict[str, tuple[bool, tuple[int, ...]]]) -> None:
        """`tensors` tells of each input and output whether it is uint8, and its shape after the batch."""
        shapes = {INPUT_NAME: self.metadata.input_shape, OUTPUT_NAME: self.metadata.output_shape}
        if tensors != {name: (True, shape) for name, shape in shapes.items()}:
            raise AurartError(f"{path}: its input and output are not what it describes, the uint8 tensors {shapes}")

    def close(self) -> None:  # noqa: B027  (only a device has anything to free)
        """Free what the backend holds."""
