"""What every backend offers."""

from abc import ABC, abstractmethod

import numpy as np

from auramask_rt.runtime.align import CROP_SIZE
from auramask_rt.runtime.description import Description
from auramask_rt.runtime.errors import AurartError

CROP_SHAPE = (CROP_SIZE, CROP_SIZE, 3)
CHANGE_SHAPE = (CROP_SIZE, CROP_SIZE, 4)
MAX_BATCH = 16


class Backend(ABC):
    """Runs one defense. Several threads may call it at once."""

    name: str
    description: Description

    def __call__(self, crops: np.ndarray) -> np.ndarray:
        """uint8 RGB crops to their float32 changes, in an array that the caller owns."""
        if crops.dtype != np.uint8 or crops.shape[1:] != CROP_SHAPE:
            raise ValueError(f"expected uint8 crops of {CROP_SHAPE}, not {crops.dtype} of {crops.shape[1:]}")
        changes = np.empty((len(crops), *CHANGE_SHAPE), np.float32)
        for start in range(0, len(crops), MAX_BATCH):
            changes[start : start + MAX_BATCH] = self._run(crops[start : start + MAX_BATCH])
        if not np.isfinite(changes).all():
            raise AurartError(f"the defense gave values that are not numbers on {self.name}")
        return changes

    @abstractmethod
    def _run(self, crops: np.ndarray) -> np.ndarray:
        """One batch of at most `MAX_BATCH`."""

    def close(self) -> None:  # noqa: B027  (only a device has anything to free)
        """Free what the backend holds."""
