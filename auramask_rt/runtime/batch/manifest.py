"""Remembers which files are our outputs, so that a run may replace those and no others.

It lives in the user's state folder: a mark in or beside the photos would tell anyone that they are protected.
"""

import hashlib
import os
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_state_path

SCHEMA = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS outputs (place PRIMARY KEY, content, origin, faces);
CREATE INDEX IF NOT EXISTS by_content ON outputs (content);
"""


@dataclass(frozen=True)
class Entry:
    place: str
    """A digest of the source's path and the output's content."""
    content: str
    origin: str
    """The digests of the source and of the settings."""
    faces: int

    def came_from(self, source: Path, source_digest: str) -> bool:
        """From this file before it was edited, or from the same picture before it was moved."""
        return self.place == _place(source, self.content) or self.origin.startswith(source_digest)


def _place(source: Path, content: str) -> str:
    return hashlib.sha256(os.fsencode(source.resolve()) + content.encode()).hexdigest()


def _execute(statement: str, *values: str | int) -> list[tuple[str, str, str, int]]:
    path = user_state_path("aurart", ensure_exists=True) / "outputs.sqlite"
    with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as connection:
        connection.executescript(SCHEMA)
        return connection.execute(statement, values).fetchall()


def look_up(content: str) -> list[Entry]:
    """How a file with this digest was made. Nothing, unless it is exactly what we wrote."""
    return [Entry(*row) for row in _execute("SELECT * FROM outputs WHERE content = ?", content)]


def record(source: Path, content: str, origin: str, faces: int) -> None:
    _execute("REPLACE INTO outputs VALUES (?, ?, ?, ?)", _place(source, content), content, origin, faces)
