"""A defense's network on a backend: its metadata, its one uint8 input and output, and the proof that it runs right."""

from pathlib import Path

import numpy as np

from auramask_rt.runtime.backends import open_backend
from auramask_rt.runtime.backends.base import Backend
from auramask_rt.runtime.defenses import defense_for, fingerprint
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.models.metadata import INPUT_NAME, METADATA_KEY, OUTPUT_NAME, Metadata


class DefenseNetwork:
    """Runs the defense that `backend` has open. Several threads may call it at once.

    Use `open_network`, which also checks the fingerprint. Only an export, which has none yet, makes one directly.

    Attributes:
        name: the backend's name.
        defense: what this kind of defense does with the network.
        notes: why `"auto"` passed over each faster backend that is installed.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.name, self.notes = backend.name, backend.notes
        self.metadata = Metadata.from_json(backend.properties.get(METADATA_KEY), backend.path)
        self.defense = defense_for(self.metadata, backend.path)
        shapes = {INPUT_NAME: self.defense.input_shape, OUTPUT_NAME: self.defense.output_shape}
        found = {name: (spec.dtype, spec.shape[1:]) for name, spec in (backend.inputs | backend.outputs).items()}
        if found != {name: (np.uint8, shape) for name, shape in shapes.items()}:
            raise AurartError(
                f"{backend.path}: its input and output are not what it describes, the uint8 tensors {shapes}"
            )

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """Map a batch of uint8 inputs to the network's uint8 outputs, in an array that the caller owns."""
        if len(images) > 1 and not self._backend.inputs[INPUT_NAME].is_batched:
            return np.concatenate([self(image[None]) for image in images])
        return self._backend.run({INPUT_NAME: images})[OUTPUT_NAME]

    def close(self) -> None:
        """Free what the backend holds."""
        self._backend.close()

    def __enter__(self) -> "DefenseNetwork":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_network(path: Path, backend: str = "auto") -> DefenseNetwork:
    """Open the defense at `path` on a backend that reproduces its fingerprint.

    Args:
        backend: one of `BACKENDS`. `"auto"` goes on to the next backend when one fails the proof.
    """
    return DefenseNetwork(open_backend(path, backend, check=_prove))


def _prove(backend: Backend) -> None:
    network = DefenseNetwork(backend)
    if len(bytes.fromhex(network.metadata.fingerprint)) != fingerprint.SAMPLES:
        raise AurartError(f"{backend.path}: its metadata is damaged (it has no fingerprint)")
    for _ in range(backend.warm_up_runs):
        if (error := fingerprint.deviation(network)) > fingerprint.TOLERANCE:
            raise AurartError(
                f"{backend.path}: on {backend.name} its output is {error:.0f} levels off what it gave at export"
            )
