"""The interface that every kind of defense offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from auramask_rt.runtime.defenses.keys import with_key
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.alignment import AlignedCrop
from auramask_rt.runtime.looks import Look
from auramask_rt.runtime.models.metadata import Metadata
from auramask_rt.runtime.parallel import parallel_map

Network = Callable[[np.ndarray], np.ndarray]
"""From a batch of uint8 inputs to their uint8 outputs."""


@dataclass(frozen=True, eq=False)
class FaceRequest:
    """One face to change, and how."""

    landmarks: np.ndarray
    key: np.ndarray
    strength: float = 1.0
    fit: Callable[[AlignedCrop, np.ndarray], np.ndarray] | None = None
    """Improves a face defense's fields for this face, given its crop. Other kinds of defense pass it over."""


@dataclass(frozen=True, eq=False)
class Change:
    """What a defense has worked out for one face. It holds under every look."""

    to_crop: np.ndarray
    """The matrix from the picture to the crop that `values` lie on."""
    values: np.ndarray


class Defense(ABC):
    """What one kind of defense shows its network, and what it makes of the output."""

    gives_whole_frames = False
    """Whether the network's output is a finished picture."""
    takes_steps = False
    """Whether gradient steps can fit its change to a face."""

    def __init__(self, metadata: Metadata) -> None:
        self.metadata = metadata

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of one of the network's inputs."""
        return (*self.metadata.crop, 4 if self.metadata.keyed else 3)

    @property
    def output_shape(self) -> tuple[int, ...]:
        """The shape of one of the network's outputs."""
        return (*self.metadata.crop, 3)

    def check_look(self, look: Look) -> None:  # noqa: B027  (most kinds serve every look)
        """Raise `AurartError` if this defense can't be used with `look`."""

    def network_input(self, picture: np.ndarray, key: np.ndarray) -> np.ndarray:
        """Make the network's input from a picture of the metadata's `crop` size."""
        return with_key(picture, key) if self.metadata.keyed else picture

    def crop(self, image: np.ndarray, landmarks: np.ndarray) -> AlignedCrop:
        """Cut out what the network is shown of one face."""
        raise AurartError(f"a {self.metadata.kind} defense takes no crops")

    def plan(self, network: Network, image: np.ndarray, requests: Sequence[FaceRequest]) -> list[Change]:
        """Work out each face's change from the unchanged picture, so that none depends on its neighbour's."""
        if not requests:
            return []
        crops = [self.crop(image, each.landmarks) for each in requests]
        inputs = [self.network_input(crop.pixels, each.key) for crop, each in zip(crops, requests, strict=True)]

        def change(work: tuple[FaceRequest, AlignedCrop, np.ndarray]) -> Change:
            return Change(work[1].matrix, self._decode(*work))

        return list(parallel_map(change, list(zip(requests, crops, network(np.stack(inputs)), strict=True))))

    def _decode(self, request: FaceRequest, crop: AlignedCrop, output: np.ndarray) -> np.ndarray:
        return output

    @abstractmethod
    def render(
        self,
        network: Network,
        image: np.ndarray,
        changes: Sequence[Change],
        look: Look,
        base_image: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return a copy of `image` with the changes and the look.

        Draw onto `base_image` instead of a fresh copy, to add faces to an earlier result.
        """
