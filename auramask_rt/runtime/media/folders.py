"""Finds the files in folders."""

import os
from collections import deque
from pathlib import Path

from auramask_rt.runtime.errors import AurartError

SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp"),
    *(".heic", ".heif", ".hif", ".avif", ".tif", ".tiff", ".bmp", ".gif"),
}


def find_files(folder: Path) -> list[Path]:
    """Return every file under `folder` that is not hidden, sorted. Linked subfolders are followed.

    Each folder is read once, under its real name if it has one here. A subfolder that is left out is listed as if it
    were a file, so that it can be reported: one that can't be read, or a link to a folder above `folder`.
    """
    above, seen, found = set(_real(folder).parents), set(), []
    waiting = deque([folder])
    while waiting:
        current = waiting.popleft()
        if (real := _real(current)) in seen:
            continue
        seen.add(real)
        try:
            entries = None if real in above else sorted(current.iterdir())
        except OSError:
            entries = None
        if entries is None:
            found += [] if current == folder else [current]
        for path in (each for each in entries or [] if not each.name.startswith(".")):
            # Unlike `Path.is_dir`, this never raises.
            if not os.path.isdir(path):  # noqa: PTH112
                found.append(path)
            elif path.is_symlink():
                waiting.append(path)
            else:
                waiting.appendleft(path)
    return sorted(found)


def find_photos(folder: Path) -> list[Path]:
    """Return the files under `folder` that have a photo's suffix."""
    return [path for path in find_files(folder) if path.suffix.lower() in SUFFIXES]


def photos_in(folders: list[Path]) -> list[Path]:
    """Return the photos under all of `folders`, each of which must hold some."""
    paths = []
    for folder in folders:
        if not folder.is_dir() or not (found := find_photos(folder)):
            raise AurartError(f"{folder}: not a folder with photos in it")
        paths += found
    return paths


def _real(path: Path) -> Path:
    """Unlike `Path.resolve`, this doesn't raise on a loop of links."""
    return Path(os.path.realpath(path))
