"""Writes files whole or not at all, and identifies them by their content."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from auramask_rt.runtime.errors import AurartError, OutputExistsError


def digest(path: Path) -> str:
    """Return the SHA-256 of a file's content, in hexadecimal."""
    result = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            result.update(chunk)
    return result.hexdigest()


def real_path(path: Path) -> Path:
    """Return the absolute path with its links followed. Unlike `Path.resolve`, it doesn't raise for a loop of links."""
    return Path(os.path.realpath(path))


@contextmanager
def atomic_path(path: Path, *, replace: bool = True) -> Iterator[Path]:
    """Give a hidden path beside `path` that takes its place if the block succeeds, and is removed if not.

    Args:
        replace: whether to replace a file that is at `path` when the block ends. Otherwise that raises
            `OutputExistsError`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{secrets.token_hex(6)}{path.suffix}")
    try:
        yield partial
        if replace:
            partial.replace(path)
        else:
            _publish_new(partial, path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def output_path(path: Path, *, replace: bool = True) -> Iterator[Path]:
    """Do as `atomic_path` does, for a photo or a video.

    On Linux the file has no name until it is whole, so that even a kill leaves nothing behind.
    """
    try:
        if (descriptor := _nameless_file(path)) is None:
            with atomic_path(path, replace=replace) as partial:
                yield partial
            return
        with os.fdopen(descriptor, "wb"):
            nameless = Path(f"/proc/self/fd/{descriptor}")
            yield nameless
            with atomic_path(path, replace=replace) as whole:
                # Without a descriptor, Python would link the symbolic link itself.
                os.link(nameless, whole, src_dir_fd=descriptor)
    except OSError as error:
        raise AurartError(f"{path}: can't be written: {error.strerror or error}") from error


def _publish_new(partial: Path, path: Path) -> None:
    """Take the name in one step that fails if it is taken. A check and then a rename would leave a gap."""
    try:
        try:
            os.link(partial, path)
        except FileExistsError:
            raise
        except OSError:  # FAT, exFAT and some network disks have no hard links
            path.touch(exist_ok=False)
            try:
                partial.replace(path)
            except OSError:
                path.unlink()
                raise
    except FileExistsError as error:
        raise OutputExistsError(f"{path}: exists already, so it was left alone") from error


def _nameless_file(path: Path) -> int | None:
    """Return None off Linux, and on disks that have no such files."""
    folder = next(each for each in path.absolute().parents if each.exists())
    try:
        return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
    except (AttributeError, OSError):
        return None
