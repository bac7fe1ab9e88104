"""Tells which files are photos, animations and videos."""

from pathlib import Path
from typing import Literal

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.media.animation import Animation
from auramask_rt.runtime.media.folders import SUFFIXES
from auramask_rt.runtime.media.opening import open_media
from auramask_rt.runtime.media.still import Still
from auramask_rt.runtime.media.video import CONVERTED_SUFFIXES, VIDEO_SUFFIXES


def kind_of(path: Path) -> Literal["photo", "animation", "video"]:
    """Tell a file's kind from its header. One that can't be opened counts as a photo."""
    try:
        with open_media(path) as media:
            return "photo" if isinstance(media, Still) else "animation" if isinstance(media, Animation) else "video"
    except AurartError:
        return "photo"


def is_media(path: Path) -> bool:
    """Tell whether a file in a folder is a photo or a clip: by its suffix, or else by its content."""
    if path.suffix.lower() in SUFFIXES | VIDEO_SUFFIXES:
        return True
    if not path.is_file():
        return False
    try:
        with open_media(path) as media:
            if isinstance(media, Still):
                return media.format != "TIFF"  # most raw formats are TIFFs that show only a thumbnail
            # Sound files and Canon's raw photos begin as videos do.
            return isinstance(media, Animation) or path.suffix.lower() in CONVERTED_SUFFIXES
    except AurartError:
        return False
