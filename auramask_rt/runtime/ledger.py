"""Remembers which files are our outputs, so that a run may replace those and no others.

It lives in the user's state folder: a mark in or beside the photos would tell anyone that they are protected.
"""

import hashlib
import os
import sqlite3
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_state_path


@dataclass(frozen=True)
class Entry:
    origin: str
    """A digest of the source and the settings."""
    faces: int


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _place(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path.resolve())).hexdigest()


def _execute(statement: str, *values: str | int) -> list[tuple[str, int]]:
    folder = user_state_path("aurart", ensure_exists=True)
    connection = sqlite3.connect(folder / "outputs.sqlite", timeout=60, isolation_level=None)
    try:
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute("CREATE TABLE IF NOT EXISTS outputs (place PRIMARY KEY, content, origin, faces)")
        return connection.execute(statement, values).fetchall()
    finally:
        connection.close()


def look_up(path: Path) -> Entry | None:
    """How the file at `path` was made, if it is still exactly what we wrote there."""
    rows = _execute("SELECT origin, faces FROM outputs WHERE place = ? AND content = ?", _place(path), digest(path))
    return Entry(*rows[0]) if rows else None


def record(path: Path, entry: Entry) -> None:
    _execute("REPLACE INTO outputs VALUES (?, ?, ?, ?)", _place(path), digest(path), entry.origin, entry.faces)
