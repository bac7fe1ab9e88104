"""Takes a photo, an animation or a video through a protector."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from auramask_rt.runtime.errors import AurartError, NoFaceError
from auramask_rt.runtime.faces.face import Face
from auramask_rt.runtime.media.clip import Clip, Target
from auramask_rt.runtime.media.opening import open_media
from auramask_rt.runtime.media.still import Still

if TYPE_CHECKING:
    from auramask_rt.runtime.protector import Protector


def write_protected(protector: "Protector", source: Path | bytes, target: Target, *, allow_no_face: bool) -> list[Face]:
    """Write a protected copy of `source`, and return its faces: for a clip, those of the frame that has most."""
    with open_media(source) as media:
        if isinstance(media, Still):
            return _write_still(protector, media, target, allow_no_face)
        return _write_clip(protector, media, target, allow_no_face)


def _write_still(protector: "Protector", still: Still, target: Target, allow_no_face: bool) -> list[Face]:
    pixels = still.pixels
    try:
        result = protector.protect(pixels, allow_no_face=allow_no_face)
    except AurartError as error:
        raise type(error)(f"{still.name}: {error}") from error
    still.write(result.image, target, opaque=protector.whole_frame)
    return result.faces


def _write_clip(protector: "Protector", clip: Clip, target: Target, allow_no_face: bool) -> list[Face]:
    if protector.whole_frame:
        raise AurartError(f"{clip.name}: a whole frame is given for still photos only")
    most: list[Face] = []

    def change(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        nonlocal most
        for result in protector.protect_frames(frames):
            most = max(most, result.faces, key=len)
            yield result.image
        if not most and not allow_no_face:
            raise NoFaceError(f"{clip.name}: no face found")

    clip.rewrite(change, target)
    return most
