"""Protects many files into one folder. A file that fails does not stop the rest."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from auramask_rt.runtime.batch.cluster import RemoteWriter, connected
from auramask_rt.runtime.batch.jobs import Job, plan
from auramask_rt.runtime.batch.manifest import Entry, Manifest
from auramask_rt.runtime.batch.outcome import CLIP_FIGURES, Outcome, Status
from auramask_rt.runtime.choices import NO_CHOICES, Choices
from auramask_rt.runtime.errors import AurartError, NoFaceError, OutputExistsError, StillMatchesError
from auramask_rt.runtime.files import digest, output_path
from auramask_rt.runtime.media.kinds import kind_of
from auramask_rt.runtime.parallel import parallel_map
from auramask_rt.runtime.progress import tracked
from auramask_rt.runtime.protector import Protector
from auramask_rt.runtime.results import FileResult, status_of


class Batch:
    """The files under `inputs`, each with the path of its copy. Making one only plans the work.

    Args:
        inputs: files and folders.
        output: the folder to write. By default `NAME-protected` beside a single input, or `protected` for several.
            For one file it may be the copy's own path.
    """

    def __init__(self, inputs: Sequence[str | Path], output: str | Path | None = None) -> None:
        self.output, self._work = plan([Path(path) for path in inputs], Path(output) if output else None)
        self._originals = {_identity(item.source) for item in self._work if item.source.is_file()}

    def __len__(self) -> int:
        return len(self._work)

    def run(
        self,
        protector: Protector,
        *,
        allow_no_face: bool = False,
        choices: Choices = NO_CHOICES,
        keep_dates: bool = False,
        overwrite: bool = False,
        ray: str | None = None,
        ray_backend: str = "auto",
    ) -> Iterator[Outcome]:
        """Protect the files, and yield an outcome for each in order. The work is done as the outcomes are read.

        Args:
            allow_no_face: write files in which no face is found, with the look alone.
            choices: the people to hide or to leave, in every file.
            keep_dates: keep each file's capture time, and no other metadata.
            overwrite: replace earlier copies that were made with other settings, by another release or from another
                original. A file that this package did not write, or that was edited since, is never replaced.
            ray: the address of a Ray cluster to do the work on.
            ray_backend: the backend of that cluster's workers. With `"auto"` each takes the fastest that it has.
        """
        manifest = Manifest()
        # Any release may change the result, or mend a fault in it.
        settings = f"{version('auramask-rt')} {protector.settings} {choices.digest} {keep_dates}"
        with ExitStack() as stack:
            remote = RemoteWriter(stack.enter_context(connected(ray)), protector, ray_backend) if ray else None
            attempt = _Run(
                write=partial(remote or protector.write, choices=choices, keep_dates=keep_dates),
                manifest=manifest,
                settings=hashlib.sha256(settings.encode()).hexdigest(),
                originals=self._originals,
                allow_no_face=allow_no_face,
                overwrite=overwrite,
            ).attempt

            def attempt_if_still(job: Job | Outcome) -> Job | Outcome:
                return attempt(job) if isinstance(job, Job) and kind_of(job.source) == "photo" else job

            if remote:
                # Twice the workers, so that none waits while a file travels.
                outcomes: Iterator[Outcome] = parallel_map(attempt, self._work, 2 * remote.workers)
            else:
                # A clip is done in this thread, where its frames can share the cores and Ctrl-C can stop it.
                outcomes = map(attempt, parallel_map(attempt_if_still, self._work))
            yield from tracked(outcomes, "Protecting", len(self))


@dataclass(frozen=True, kw_only=True)
class _Run:
    """Decides for each job whether to write it, and writes it."""

    write: Callable[..., FileResult]
    manifest: Manifest
    settings: str
    originals: set[tuple[int, int]]
    allow_no_face: bool
    overwrite: bool

    def attempt(self, job: Job | Outcome) -> Outcome:
        if isinstance(job, Outcome):
            return job
        try:
            return self._protect(job)
        except NoFaceError:
            return _withheld(job, "no_face")
        except StillMatchesError:
            return _withheld(job, "still_matches")
        except AurartError as error:
            return Outcome(job.source, "failed", error=str(error))
        except (OSError, MemoryError) as error:
            return Outcome(job.source, "failed", error=f"{job.source}: {str(error) or type(error).__name__}")

    def _protect(self, job: Job) -> Outcome:
        source = digest(job.source)
        # A look can leave a picture as it was, such as a black one, and that original is no output.
        if any(entry.source != source for entry in self.manifest.look_up(source)):
            return Outcome(job.source, "own_output")
        if outcome := self._outcome_without_work(job, source):
            return outcome
        replacing = self.overwrite and bool(self._entries_at(job))
        try:
            with output_path(job.output, replace=replacing) as unfinished:
                entry = self._entry(source, self.write(job.source, unfinished, allow_no_face=self.allow_no_face))
                # Before the output appears, so that a kill can't leave one that looks like someone else's.
                self.manifest.record(digest(unfinished), entry)
                if replacing:
                    self._entries_at(job)  # raises if someone has saved a file there during the work
        except OutputExistsError:
            # Another run may have finished the same job meanwhile.
            if outcome := self._outcome_without_work(job, source):
                return outcome
            raise
        return _written(job, entry, already_done=False)

    def _outcome_without_work(self, job: Job, source: str) -> Outcome | None:
        """Return the outcome that a file already at the output settles, or None if the copy is to be written."""
        if not (entries := self._entries_at(job)):
            return None
        copies = [entry for entry in entries if entry.source == source]
        if copies and not self.allow_no_face and all(_status(entry) == "look_only" for entry in copies):
            # A copy with the look alone must not pass for one of this run's protected photos. It has no random key,
            # so nothing is lost.
            job.output.unlink()
            return None
        if done := next((entry for entry in copies if entry.settings == self.settings), None):
            return _written(job, done, already_done=True)
        if self.overwrite:
            return None
        if copies:
            return Outcome(job.source, "outdated")
        raise OutputExistsError(
            f"{job.source}: {job.output} is the copy of another file, or of this one before it was edited. "
            "Choose another output folder, or replace it with --overwrite."
        )

    def _entries_at(self, job: Job) -> list[Entry]:
        """Tell how the file at the job's output was made. Raise if there is one that this package did not write."""
        if not os.path.lexists(job.output):
            return []
        content = digest(job.output) if job.output.is_file() else ""
        entries = self.manifest.look_up(content)
        # An input that a look left as it was has an entry too, and is still an original.
        if not entries or (_identity(job.output) in self.originals and any(e.source == content for e in entries)):
            raise OutputExistsError(
                f"{job.source}: {job.output} exists and is not an earlier copy of it, so it was left alone. "
                "Move it, or choose another output folder."
            )
        return entries

    def _entry(self, source: str, result: FileResult) -> Entry:
        clip = {} if result.frames is None else {name: getattr(result, name) for name in CLIP_FIGURES}
        return Entry(
            source=source, settings=self.settings, faces=len(result.faces), clip=clip, face_results=result.face_results
        )


def _status(entry: Entry) -> Status:
    return status_of(entry.faces, entry.face_results)


def _written(job: Job, entry: Entry, *, already_done: bool) -> Outcome:
    # JSON has no tuples.
    stretches = [(start, end) for start, end in entry.clip.get("stretches_without_face", [])]
    figures: dict[str, Any] = entry.clip | {"stretches_without_face": stretches}
    return Outcome(
        job.source,
        _status(entry),
        output=job.output,
        faces=entry.faces,
        already_done=already_done,
        face_results=entry.face_results,
        **figures,
    )


def _withheld(job: Job, status: Status) -> Outcome:
    note = f"{job.source}: an earlier copy is still at {job.output}" if os.path.lexists(job.output) else None
    return Outcome(job.source, status, error=note)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
