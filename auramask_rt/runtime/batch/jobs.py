"""Plans a batch: which files it reads, and where each one's copy goes."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from auramask_rt.runtime.batch.outcome import Outcome
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.files import real_path
from auramask_rt.runtime.media.folders import SUFFIXES, find_files
from auramask_rt.runtime.media.kinds import is_media
from auramask_rt.runtime.media.opening import output_suffix
from auramask_rt.runtime.media.video import VIDEO_SUFFIXES

SAME_FORMAT = {".jpeg": ".jpg", ".jpe": ".jpg", ".jfif": ".jpg", ".tiff": ".tif", ".heif": ".heic", ".hif": ".heic"}


@dataclass(frozen=True)
class Job:
    """A file to protect, and the path of its copy."""

    source: Path
    output: Path


def plan(inputs: Sequence[Path], output: Path | None) -> tuple[Path, list[Job | Outcome]]:
    """Return where the batch writes, and for each file under `inputs` a job or the outcome of needing none."""
    if output and not output.is_dir() and output.suffix.lower() in SUFFIXES | VIDEO_SUFFIXES:
        return output, [_single_job(inputs, output)]
    folder = output or _default_output(inputs)
    _check_folder(folder)
    work: list[Job | Outcome] = []
    for path in inputs:
        if not path.is_dir():
            work.append(_job(path, folder / path.name))
        # A second `aurart apply *` names the folder that the first one made.
        elif output or real_path(path) != real_path(folder):
            name = Path(os.path.abspath(path)).name  # noqa: PTH100  a link's own name, and one for ".."
            work += _jobs_in(path, folder / name if len(inputs) > 1 else folder, folder)
    if not any(isinstance(item, Job) or item.status == "failed" for item in work):
        raise AurartError(f"{', '.join(map(str, inputs))}: no photos or videos there")
    return folder, list(_without_clashes(work))


def _default_output(inputs: Sequence[Path]) -> Path:
    if len(inputs) != 1:
        return Path("protected")
    path = real_path(inputs[0]) if inputs[0].name in ("", "..") else inputs[0]
    return path.parent / f"{path.name if path.is_dir() else path.stem}-protected"


def _check_folder(folder: Path) -> None:
    """Refuse a path that neither is a folder nor can be made one."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not nearest.is_dir():
        found = "a file" if nearest.exists() else "a link that is broken or leads to itself"
        raise AurartError(f"{nearest}: the output needs a folder here, and this is {found}")


def _single_job(inputs: Sequence[Path], output: Path) -> Job | Outcome:
    if len(inputs) != 1 or inputs[0].is_dir():
        raise AurartError(f"{output}: is the name of one file. For a folder or several inputs, name a folder.")
    suffix = output_suffix(inputs[0])
    if len({SAME_FORMAT.get(each.lower(), each.lower()) for each in (suffix, output.suffix)}) > 1:
        raise AurartError(f"{output}: the copy of {inputs[0]} keeps its format. Name a folder, or a {suffix} file.")
    _check_folder(output.parent)
    return _job(inputs[0], output)


def _jobs_in(folder: Path, output: Path, output_root: Path) -> Iterator[Job | Outcome]:
    root, output_root = real_path(folder), real_path(output_root)
    if root in (output_root, real_path(output)):
        raise AurartError(f"{folder}: the output folder must not be the input folder")
    for source in find_files(folder):
        relative = source.relative_to(folder)
        if root in output_root.parents and output_root in (root / relative).parents:
            continue
        if source.is_dir():
            yield _unread_folder(source)
        else:
            yield _job(source, output / relative) if is_media(source) else Outcome(source, "not_a_photo")


def _unread_folder(folder: Path) -> Outcome:
    if os.access(folder, os.R_OK):
        return Outcome(folder, "not_a_photo", error=f"{folder}: links to a folder above the input, and is not followed")
    return Outcome(folder, "failed", error=f"{folder}: this folder can't be read")


def _job(source: Path, output: Path) -> Job | Outcome:
    if not source.is_file():
        return Outcome(source, "failed", error=f"{source}: no such file or folder")
    return Job(source, output)


def _without_clashes(work: list[Job | Outcome]) -> Iterator[Job | Outcome]:
    """Give each copy its format's suffix, and let no two files share an output."""
    suffixes = defaultdict(set)
    for job in work:
        if isinstance(job, Job):
            suffixes[_name_on_disk(_converted(job.output))].add(job.output.suffix.lower())
    claimed: dict[str, Job] = {}
    for job in work:
        if isinstance(job, Outcome):
            yield job
            continue
        output = _converted(job.output)
        if output != job.output and len(suffixes[_name_on_disk(output)]) > 1:
            output = output.with_name(job.output.name + output.suffix)  # clip.avi.mp4, beside clip.mp4
        if (first := claimed.setdefault(_name_on_disk(output), job)) is job:
            yield Job(job.source, output)
        elif first.source != job.source:
            yield Outcome(job.source, "failed", error=f"{job.source}: {first.source} has the same output name")


def _converted(output: Path) -> Path:
    return output.with_suffix(output_suffix(output))


def _name_on_disk(path: Path) -> str:
    """Many disks ignore letter case, and how an accent is encoded."""
    return unicodedata.normalize("NFD", str(real_path(path.parent) / path.name).casefold())
