"""Keeps what TensorRT is slow to make (engines, kernel timings and compiled kernels) in the user's cache folder."""

import hashlib
from contextlib import suppress

from platformdirs import user_cache_path

from auramask_rt.runtime.files import atomic_path


class CacheFile:
    """One cached file, named by a digest of `key`. A cache that can't be read or written only costs time."""

    def __init__(self, key: bytes, suffix: str) -> None:
        self._path = user_cache_path("aurart") / f"{hashlib.sha256(key).hexdigest()[:24]}{suffix}"

    def read(self) -> bytes:
        """Return the content, which is empty if there is none."""
        try:
            return self._path.read_bytes()
        except OSError:
            return b""

    def write(self, content: bytes) -> None:
        """Replace the content."""
        with suppress(OSError), atomic_path(self._path) as partial:
            partial.write_bytes(content)
