"""Which files a run reads, and where each one's copy goes."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.media.folders import find_files
from auramask_rt.runtime.media.kinds import is_media

Status = Literal["protected", "look_only", "no_face", "not_a_photo", "own_output", "failed"]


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


class Plan:
    """A job for each file under `inputs`, or the outcome of one that needs no work."""

    def __init__(self, inputs: Sequence[str | Path], output: str | Path | None) -> None:
        paths = [Path(path) for path in inputs]
        self.output = Path(output) if output else _default_output(paths)
        if self.output.exists() and not self.output.is_dir():
            raise AurartError(f"{self.output}: the output must be a folder, and this is a file")
        self.work: list[Job | Outcome] = []
        self._claimed: dict[str, Path] = {}
        for path in paths:
            if not path.is_dir():
                self._add(path, self.output / path.name)
            # A second `aurart apply *` names the folder that the first one made.
            elif output or path.resolve() != self.output.resolve():
                self._add_folder(path, self.output / path.resolve().name if len(paths) > 1 else self.output)
        if not any(isinstance(item, Job) or item.status == "failed" for item in self.work):
            raise AurartError(f"{', '.join(map(str, paths))}: no photos or videos there")

    def _add_folder(self, folder: Path, output: Path) -> None:
        root, output_root = folder.resolve(), self.output.resolve()
        if root in (output_root, output.resolve()):
            raise AurartError(f"{folder}: the output folder must not be the input folder")
        for source in find_files(folder):
            relative = source.relative_to(folder)
            if root in output_root.parents and output_root in (root / relative).parents:
                continue
            if is_media(source):
                self._add(source, output / relative)
            else:
                self.work.append(Outcome(source, "not_a_photo"))

    def _add(self, source: Path, output: Path) -> None:
        if not source.is_file():
            self.work.append(Outcome(source, "failed", error=f"{source}: no such file or folder"))
            return
        # Many disks ignore letter case, and how an accent is encoded.
        first = self._claimed.setdefault(unicodedata.normalize("NFD", str(output.resolve()).casefold()), source)
        if first is source:
            self.work.append(Job(source, output))
        elif first != source:
            self.work.append(Outcome(source, "failed", error=f"{source}: {first} has the same output name"))


def _default_output(inputs: list[Path]) -> Path:
    if len(inputs) != 1:
        return Path("protected")
    path = inputs[0].resolve() if inputs[0].name in ("", "..") else inputs[0]
    return path.parent / f"{path.name if path.is_dir() else path.stem}-protected"
