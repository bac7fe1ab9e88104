"""The output manifest: a database of the files that `apply` wrote, and of how each was made.

It lives in the user's state folder: a mark in or beside the photos would tell anyone that they are protected.
"""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from platformdirs import user_state_path

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.results import FaceResult

# `outputs` has the columns that every release has used, so that all can share the file.
SCHEMA = """
CREATE TABLE IF NOT EXISTS outputs (place PRIMARY KEY, content, origin, faces);
CREATE INDEX IF NOT EXISTS by_content ON outputs (content);
CREATE TABLE IF NOT EXISTS clips (place PRIMARY KEY, figures);
CREATE TABLE IF NOT EXISTS face_results (place PRIMARY KEY, results);
PRAGMA user_version = 1;
"""
LOCK_TIMEOUT = 60
"""How many seconds to wait for another run that is writing."""


@dataclass(frozen=True)
class Entry:
    """How one output was made. It holds digests, counts and boxes, and no names or pixels."""

    source: str
    """The digest of the original."""
    settings: str
    """The digest of the release, the models and the options."""
    faces: int
    clip: dict[str, Any] = field(default_factory=dict)
    """A clip's figures, by their names in `Outcome`. Empty for a photo."""
    face_results: list[FaceResult] = field(default_factory=list)


def _face_result(stored: dict[str, Any]) -> FaceResult:
    """Another release may have stored more fields, and JSON has no tuples."""
    known: dict[str, Any] = {each.name: stored[each.name] for each in fields(FaceResult) if each.name in stored}
    known["box"] = tuple(known["box"])
    return FaceResult(**known)


class Manifest:
    """Opens the user's manifest, or raises `AurartError` if it is damaged or can't be written. Threads may share it."""

    def __init__(self) -> None:
        self.path = user_state_path("aurart") / "outputs.sqlite"
        with self._connection() as connection:
            # Setting the version is a write, so a read-only database is refused before any work is done.
            connection.executescript(SCHEMA)

    def look_up(self, output: str) -> list[Entry]:
        """Return each way in which a file with the digest `output` was made. Any other file has none."""
        query = (
            "SELECT origin, faces, figures, results FROM outputs LEFT JOIN clips USING (place) "
            "LEFT JOIN face_results USING (place) WHERE content = ?"
        )
        entries = []
        with self._connection() as connection:
            for origin, faces, figures, results in connection.execute(query, [output]):
                source, settings = origin.split()
                clip, each_face = json.loads(figures or "{}"), list(map(_face_result, json.loads(results or "[]")))
                entries.append(Entry(source=source, settings=settings, faces=faces, clip=clip, face_results=each_face))
        return entries

    def record(self, output: str, entry: Entry) -> None:
        """Remember how the file with the digest `output` was made."""
        origin = f"{entry.source} {entry.settings}"
        key = hashlib.sha256(f"{output} {origin}".encode()).hexdigest()
        with self._connection() as connection:
            connection.execute("REPLACE INTO outputs VALUES (?, ?, ?, ?)", [key, output, origin, entry.faces])
            if entry.clip:
                connection.execute("REPLACE INTO clips VALUES (?, ?)", [key, json.dumps(entry.clip)])
            results = json.dumps(list(map(asdict, entry.face_results)))
            connection.execute("REPLACE INTO face_results VALUES (?, ?)", [key, results])

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=LOCK_TIMEOUT)) as connection, connection:
                connection.execute("PRAGMA synchronous = OFF")
                yield connection
        except (OSError, sqlite3.OperationalError) as error:
            raise AurartError(
                f"{self.path}: the database of earlier outputs can't be used ({error}). "
                "Make it and its folder writable, or set XDG_STATE_HOME to another folder."
            ) from error
        except (sqlite3.Error, ValueError) as error:
            raise AurartError(
                f"{self.path}: the database of earlier outputs is damaged ({error}). Delete it to start a new one. "
                "The outputs themselves are not harmed, but will no longer count as finished."
            ) from error
