"""Protects many photos into one folder. A file that fails does not stop the rest."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from auramask_rt.runtime import ledger
from auramask_rt.runtime.errors import AurartError, NoFaceError
from auramask_rt.runtime.parallel import parallel_map
from auramask_rt.runtime.photo import SUFFIXES, find_files
from auramask_rt.runtime.protector import Protector

Status = Literal["protected", "look_only", "no_face", "not_a_photo", "failed"]


@dataclass(frozen=True)
class Outcome:
    source: Path
    status: Status
    output: Path | None = None
    faces: int = 0
    already_done: bool = False
    error: str | None = None


@dataclass(frozen=True)
class Job:
    source: Path
    output: Path


class Batch:
    """The files under `inputs`, each with its place in the folder `output`.

    By default that is `NAME-protected` beside a single input, or `protected` for several.
    """

    def __init__(self, inputs: Sequence[str | Path], output: str | Path | None = None) -> None:
        paths = [Path(path) for path in inputs]
        self.output = Path(output) if output else _default_output(paths)
        if self.output.exists() and not self.output.is_dir():
            raise AurartError(f"{self.output}: the output must be a folder, and this is a file")
        self._work: list[Job | Outcome] = []
        self._claimed: dict[str, Path] = {}
        for path in paths:
            if path.is_dir():
                self._add_folder(path, self.output / path.resolve().name if len(paths) > 1 else self.output)
            else:
                self._add(path, self.output / path.name)
        if not any(isinstance(item, Job) or item.status == "failed" for item in self._work):
            raise AurartError(f"{', '.join(map(str, paths))}: no photos there")
        self._originals = {_identity(job.source) for job in self._work if isinstance(job, Job)}

    def _add_folder(self, folder: Path, output: Path) -> None:
        root, output_root = folder.resolve(), self.output.resolve()
        if root in (output_root, output.resolve()):
            raise AurartError(f"{folder}: the output folder must not be the input folder")
        for source in find_files(folder):
            relative = source.relative_to(folder)
            if root in output_root.parents and output_root in (root / relative).parents:
                continue
            if source.suffix.lower() in SUFFIXES:
                self._add(source, output / relative)
            else:
                self._work.append(Outcome(source, "not_a_photo"))

    def _add(self, source: Path, output: Path) -> None:
        # Many disks ignore letter case.
        first = self._claimed.setdefault(str(output).casefold(), source)
        if not source.is_file():
            self._work.append(Outcome(source, "failed", error=f"{source}: no such file or folder"))
        elif first is source:
            self._work.append(Job(source, output))
        elif first != source:
            self._work.append(Outcome(source, "failed", error=f"{source}: {first} has the same output name"))

    def __len__(self) -> int:
        return len(self._work)

    def run(self, protector: Protector, *, allow_no_face: bool = False) -> Iterator[Outcome]:
        """Do the work as the outcomes are read."""
        return parallel_map(partial(self._attempt, protector, allow_no_face), self._work)

    def _attempt(self, protector: Protector, allow_no_face: bool, job: Job | Outcome) -> Outcome:
        if isinstance(job, Outcome):
            return job
        try:
            return self._protect(protector, allow_no_face, job)
        except NoFaceError:
            return Outcome(job.source, "no_face")
        except AurartError as error:
            return Outcome(job.source, "failed", error=str(error))
        except (OSError, MemoryError, sqlite3.Error) as error:
            return Outcome(job.source, "failed", error=f"{job.source}: {error or type(error).__name__}")

    def _protect(self, protector: Protector, allow_no_face: bool, job: Job) -> Outcome:
        origin = f"{ledger.digest(job.source)} {protector.settings}"
        entry = None
        if os.path.lexists(job.output):
            if _identity(job.output) in self._originals or not (entry := ledger.look_up(job.output)):
                raise AurartError(
                    f"{job.source}: {job.output} exists and is not an earlier output, so it was left alone. "
                    "Move it, or choose another output folder."
                )
            if not entry.faces and not allow_no_face:
                # A copy with the look alone must not pass for one of this run's protected photos.
                job.output.unlink()
                entry = None
        already_done = entry is not None and entry.origin == origin
        if entry is None or not already_done:
            faces = protector.protect_file(job.source, job.output, allow_no_face=allow_no_face)
            entry = ledger.Entry(origin, len(faces))
            ledger.record(job.output, entry)
        return Outcome(job.source, "protected" if entry.faces else "look_only", job.output, entry.faces, already_done)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _default_output(inputs: list[Path]) -> Path:
    if len(inputs) != 1:
        return Path("protected")
    path = inputs[0].resolve() if inputs[0].name in ("", "..") else inputs[0]
    return path.parent / f"{path.name if path.is_dir() else path.stem}-protected"
