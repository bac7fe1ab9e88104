"""The student's labels: the teachers' embeddings, joined and reduced by PCA."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from auramask_rt.train.networks.recogniser import EMBEDDING_SIZE

PCA_FACES = 6000


class Labeller:
    """Turns one unit embedding from each teacher into a label, whose axes are the principal components in order.

    Args:
        samples: each teacher's embeddings of the same faces.
        weights: each teacher's share of a label's squared length.
        start: a trained student's embeddings of those faces. The labels are then rotated onto its axes, since
            principal components differ from one sample to the next, and it would have to unlearn its own.
    """

    def __init__(
        self, samples: Sequence[np.ndarray], weights: Sequence[float], start: np.ndarray | None = None
    ) -> None:
        self._scales, self._means = np.sqrt(weights).tolist(), [sample.mean(axis=0) for sample in samples]
        joined = self._joined(np, samples)
        components = np.linalg.eigh(joined.T @ joined)[1][:, ::-1][:, :EMBEDDING_SIZE]
        # An eigenvector's sign is arbitrary, and a resumed run must get the same labels.
        components *= np.sign(components.sum(axis=0))
        self._projection = np.pad(components, [(0, 0), (0, EMBEDDING_SIZE - components.shape[1])]).astype(np.float32)
        if start is not None:
            left, _, right = np.linalg.svd(self(np, samples).T @ _unit(np, start))
            self._projection = (self._projection @ left @ right).astype(np.float32)

    def __call__(self, xp: Any, embeddings: Sequence[Any]) -> Any:
        """Label a batch. `xp` is numpy or `keras.ops`."""
        return _unit(xp, xp.matmul(self._joined(xp, embeddings), self._projection))

    def _joined(self, xp: Any, embeddings: Sequence[Any]) -> Any:
        parts = zip(self._scales, embeddings, self._means, strict=True)
        return xp.concatenate([scale * _unit(xp, xp.subtract(each, mean)) for scale, each, mean in parts], axis=-1)


def _unit(xp: Any, vectors: Any) -> Any:
    return vectors / xp.sqrt(xp.sum(vectors * vectors, axis=-1, keepdims=True) + 1e-12)
