"""The kinds of defense: what each shows its network, and what it makes of the answer."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from auramask_rt.runtime.defenses.face import FaceDefense
from auramask_rt.runtime.defenses.frame import FrameDefense
from auramask_rt.runtime.defenses.fused import cover_fused
from auramask_rt.runtime.defenses.keys import KeyedFaces, network_input
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.looks import Look
from auramask_rt.runtime.models.metadata import Metadata

Cover = Callable[[np.ndarray, KeyedFaces, float, np.ndarray | None], np.ndarray]
"""`Protector.cover`, at a strength."""


def defense_for(metadata: Metadata) -> FaceDefense | FrameDefense:
    return FrameDefense(metadata) if metadata.kind == "frame" else FaceDefense(metadata)


def cover_for(run: Callable[[np.ndarray], np.ndarray], metadata: Metadata, look: Look, source: Path) -> Cover:
    if metadata.kind == "fused":
        if look.name != metadata.look:
            raise AurartError(f"{source}: is fused with the look {metadata.look}, and has no other")
        return partial(cover_fused, run, metadata)
    defense = defense_for(metadata)

    def cover(image: np.ndarray, faces: KeyedFaces, strength: float, begun: np.ndarray | None) -> np.ndarray:
        output = look(image) if begun is None else begun
        # All crops are cut first, so that no face's change depends on its neighbour's.
        if cuts := [defense.cut(image, output, landmarks) for landmarks, _ in faces]:
            inputs = network_input(metadata, [cut.pixels for cut in cuts], [key for _, key in faces])
            for cut, answer in zip(cuts, run(inputs), strict=True):
                defense.paste(output, look, cut, answer, strength)
        return output

    return cover
