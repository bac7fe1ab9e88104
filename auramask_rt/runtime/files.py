"""Writing a file whole or not at all, and knowing it again."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from auramask_rt.runtime.errors import AurartError


def digest(path: Path) -> str:
    result = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            result.update(chunk)
    return result.hexdigest()


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Give a hidden path beside `path` that takes its place if the block succeeds, and is removed if not."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{secrets.token_hex(6)}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def output_path(path: Path) -> Iterator[Path]:
    """`atomic_path` for a photo or a video. Until it is whole it has no name, so that even a kill leaves nothing."""
    try:
        if (descriptor := _nameless_file(path)) is None:
            with atomic_path(path) as partial:
                yield partial
            return
        with os.fdopen(descriptor, "wb"):
            nameless = Path(f"/proc/self/fd/{descriptor}")
            yield nameless
            with atomic_path(path) as whole:
                # Without a descriptor, Python would link the symbolic link itself.
                os.link(nameless, whole, src_dir_fd=descriptor)
    except OSError as error:
        raise AurartError(f"{path}: can't be written: {error.strerror or error}") from error


def _nameless_file(path: Path) -> int | None:
    """None off Linux, and on disks that have no such files."""
    folder = next(each for each in path.absolute().parents if each.exists())
    try:
        return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
    except (AttributeError, OSError):
        return None
