"""Finds the files in folders."""

from pathlib import Path

from auramask_rt.runtime.errors import AurartError

SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp"),
    *(".heic", ".heif", ".hif", ".avif", ".tif", ".tiff", ".bmp", ".gif"),
}


def find_files(folder: Path) -> list[Path]:
    """Every file under `folder` that is not hidden."""
    visible = (path for path in folder.rglob("*") if not any(p.startswith(".") for p in path.relative_to(folder).parts))
    return sorted(path for path in visible if not path.is_dir())


def find_photos(folder: Path) -> list[Path]:
    return [path for path in find_files(folder) if path.suffix.lower() in SUFFIXES]


def photos_in(folders: list[Path]) -> list[Path]:
    paths = []
    for folder in folders:
        if not folder.is_dir() or not (found := find_photos(folder)):
            raise AurartError(f"{folder}: not a folder with photos in it")
        paths += found
    return paths
