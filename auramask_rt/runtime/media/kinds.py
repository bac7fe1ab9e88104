"""Tells photos, animations and videos apart by their content, and takes each through a protector."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from auramask_rt.runtime.errors import AurartError, NoFaceError
from auramask_rt.runtime.faces.face import Face
from auramask_rt.runtime.media.animation import is_animation, rewrite_animation
from auramask_rt.runtime.media.folders import SUFFIXES
from auramask_rt.runtime.media.photo import open_image, read_photo
from auramask_rt.runtime.media.saving import save_photo
from auramask_rt.runtime.media.video import VIDEO_SUFFIXES

if TYPE_CHECKING:
    from auramask_rt.runtime.protector import Protector

# Matroska's and WebM's first bytes, and the boxes that an MP4 or a MOV begins with.
EBML, FIRST_BOXES = b"\x1a\x45\xdf\xa3", (b"ftyp", b"moov", b"mdat", b"wide", b"free")


def kind_of(path: Path) -> Literal["photo", "animation", "video"]:
    """A file that is none of them is read as its name says, which gives the clearest error."""
    try:
        with open_image(path) as image:
            return "animation" if is_animation(image) else "photo"
    except AurartError:
        return "video" if path.suffix.lower() in VIDEO_SUFFIXES or _begins_as_video(path) else "photo"


def _begins_as_video(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            head = file.read(12)
    except OSError:
        return False
    # HEIC and AVIF are made of the same boxes, and a damaged one is no video.
    return head[:4] == EBML or (head[4:8] in FIRST_BOXES and head[8:11] not in (b"hei", b"hev", b"mif", b"msf", b"avi"))


def is_media(path: Path) -> bool:
    """Whether a file in a folder is meant. Most raw formats are TIFFs that show only a thumbnail."""
    if path.suffix.lower() in SUFFIXES | VIDEO_SUFFIXES:
        return True
    if not path.is_file():
        return False
    try:
        with open_image(path) as image:
            return image.format != "TIFF"
    except AurartError:
        return False


def write_protected(protector: "Protector", source: Path, target: Path, *, allow_no_face: bool) -> list[Face]:
    """Returns the faces, which for a clip are those of the frame that has most."""
    if (kind := kind_of(source)) == "photo":
        return _write_photo(protector, source, target, allow_no_face)
    if protector.whole_frame:
        raise AurartError(f"{source}: a whole frame is given for still photos only")
    most: list[Face] = []

    def change(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        nonlocal most
        for result in protector.protect_frames(frames):
            most = max(most, result.faces, key=len)
            yield result.image
        if not most and not allow_no_face:
            raise NoFaceError(f"{source}: no face found")

    if kind == "video":
        from auramask_rt.runtime.media.video.rewrite import rewrite_video

        rewrite_video(source, target, change)
    else:
        rewrite_animation(source, target, change)
    return most


def _write_photo(protector: "Protector", source: Path, target: Path, allow_no_face: bool) -> list[Face]:
    photo = read_photo(source)
    try:
        result = protector.protect(photo.pixels, allow_no_face=allow_no_face)
    except AurartError as error:
        raise type(error)(f"{source}: {error}") from error
    save_photo(replace(photo, pixels=result.image, alpha=None if protector.whole_frame else photo.alpha), target)
    return result.faces
