"""Changes faces and checks them, with one set of loaded models and options."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from auramask_rt.runtime.defenses.base import Change, FaceRequest
from auramask_rt.runtime.defenses.fitting import Fitter
from auramask_rt.runtime.defenses.network import DefenseNetwork
from auramask_rt.runtime.faces.alignment import AlignedCrop
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.face import Face
from auramask_rt.runtime.faces.verifier import Verifier
from auramask_rt.runtime.looks import Look
from auramask_rt.runtime.options import Steps
from auramask_rt.runtime.parallel import parallel_map


@dataclass
class _FitOnce:
    """Keeps one face's fitted fields. They do not depend on the strength, so a stronger redo needs no new steps."""

    fit: Callable[[AlignedCrop, np.ndarray], np.ndarray]
    fitted: np.ndarray | None = None

    def __call__(self, crop: AlignedCrop, fields: np.ndarray) -> np.ndarray:
        if self.fitted is None:
            self.fitted = self.fit(crop, fields)
        return self.fitted


@dataclass(frozen=True, kw_only=True)
class Changer:
    """Holds a `Protector`'s models and options, and offers the steps that photos and clips share."""

    network: DefenseNetwork
    detector: Detector
    fitter: Fitter
    verifier: Verifier
    look: Look
    strength: float
    steps: Steps
    verify: bool
    whole_frame: bool
    seed: int | None

    def request(self, face: Face, key: np.ndarray, identity: np.ndarray | None, steps: int) -> FaceRequest:
        """Describe one face's change. It gets gradient steps only if its `identity` is given."""
        if not steps or identity is None:
            return FaceRequest(face.landmarks, key, self.strength)
        fit = partial(self.fitter.fit, identity=identity, key=key, steps=steps)
        return FaceRequest(face.landmarks, key, self.strength, _FitOnce(fit))

    def plan(self, image: np.ndarray, requests: Sequence[FaceRequest]) -> list[Change]:
        """Work out the change for each request."""
        return self.network.defense.plan(self.network, image, requests)

    def render(self, image: np.ndarray, changes: Sequence[Change], base_image: np.ndarray | None = None) -> np.ndarray:
        """Return a copy of `image` with the changes and the look, or draw them onto `base_image`."""
        return self.network.defense.render(self.network, image, changes, self.look, base_image)

    def change(
        self,
        image: np.ndarray,
        faces: Sequence[Face],
        keys: Sequence[np.ndarray],
        steps: int,
        base_image: np.ndarray | None = None,
        *,
        in_clip: bool = False,
    ) -> np.ndarray:
        """Plan and render `faces`, each with its key and so many gradient steps, in a photo or in a clip's frame."""
        takes_steps = steps and self.network.defense.takes_steps
        factor = self.network.metadata.fitting.clip_strength if in_clip and takes_steps else 1
        changer = replace(self, strength=self.strength * factor)
        identities = self.identities(image, list(faces)) if takes_steps else [None] * len(faces)
        requests = [
            changer.request(face, key, identity, steps)
            for face, key, identity in zip(faces, keys, identities, strict=True)
        ]
        return self.render(image, self.plan(image, requests), base_image)

    def identities(self, image: np.ndarray, faces: list[Face]) -> list[np.ndarray]:
        """Embed the unchanged faces."""
        return list(parallel_map(partial(self.verifier.identity, image), faces))

    def similarities(self, output: np.ndarray, faces: list[Face], identities: list[np.ndarray]) -> list[float]:
        """Return each face's cosine, as it is in `output`, with its identity."""
        pairs = list(zip(faces, identities, strict=True))
        return list(parallel_map(lambda pair: self.verifier.similarity(output, *pair), pairs))

    def matches(self, similarity: float | None) -> bool:
        """Tell whether a checked face still matches its original. A cosine that is no number counts as a match."""
        return similarity is not None and not similarity <= self.verifier.threshold
