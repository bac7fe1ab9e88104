"""Protects many files into one folder. A file that fails does not stop the rest."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from auramask_rt.runtime.batch import manifest
from auramask_rt.runtime.batch.cluster import RemoteWriter, connected
from auramask_rt.runtime.batch.jobs import Job, Outcome, Plan
from auramask_rt.runtime.errors import AurartError, NoFaceError
from auramask_rt.runtime.faces.face import Face
from auramask_rt.runtime.files import digest, output_path
from auramask_rt.runtime.media.kinds import kind_of
from auramask_rt.runtime.parallel import parallel_map
from auramask_rt.runtime.protector import Protector
from auramask_rt.runtime.rewriting import write_protected

Writer = Callable[..., list[Face]]


class Batch:
    """The files under `inputs`, each with its place in the folder `output`.

    By default that is `NAME-protected` beside a single input, or `protected` for several.
    """

    def __init__(self, inputs: Sequence[str | Path], output: str | Path | None = None) -> None:
        plan = Plan(inputs, output)
        self.output, self._work = plan.output, plan.work
        self._originals = {_identity(job.source) for job in self._work if isinstance(job, Job)}

    def __len__(self) -> int:
        return len(self._work)

    def run(self, protector: Protector, *, allow_no_face: bool = False, ray: str | None = None) -> Iterator[Outcome]:
        """Do the work as the outcomes are read: here, or on the Ray cluster at the address `ray`."""
        if ray:
            with connected(ray) as cluster:
                writer = RemoteWriter(cluster, protector)
                attempt = partial(self._attempt, writer, protector.settings, allow_no_face)
                # Twice the workers, so that none waits while a file travels.
                yield from parallel_map(attempt, self._work, 2 * writer.workers)
            return
        attempt = partial(self._attempt, partial(write_protected, protector), protector.settings, allow_no_face)

        def if_still(job: Job | Outcome) -> Job | Outcome:
            return attempt(job) if isinstance(job, Job) and kind_of(job.source) == "photo" else job

        # A clip is done in this thread, where its frames can share the cores and Ctrl-C can stop it.
        yield from map(attempt, parallel_map(if_still, self._work))

    def _attempt(self, write: Writer, settings: str, allow_no_face: bool, job: Job | Outcome) -> Outcome:
        if isinstance(job, Outcome):
            return job
        try:
            return self._protect(write, settings, allow_no_face, job)
        except NoFaceError:
            return Outcome(job.source, "no_face")
        except AurartError as error:
            return Outcome(job.source, "failed", error=str(error))
        except (OSError, MemoryError, sqlite3.Error) as error:
            return Outcome(job.source, "failed", error=f"{job.source}: {str(error) or type(error).__name__}")

    def _protect(self, write: Writer, settings: str, allow_no_face: bool, job: Job) -> Outcome:
        source_digest = digest(job.source)
        # A look can leave a picture as it was, such as a black one, and that original is no output.
        if any(not each.origin.startswith(source_digest) for each in manifest.look_up(source_digest)):
            return Outcome(job.source, "own_output")
        origin = f"{source_digest} {settings}"
        earlier = self._earlier_output(job, source_digest)
        if earlier and not earlier[0].faces and not allow_no_face:
            # A copy with the look alone must not pass for one of this run's protected photos.
            job.output.unlink()
        elif done := next((each for each in earlier if each.origin == origin), None):
            return _written(job, done.faces, already_done=True)
        with output_path(job.output) as unfinished:
            faces = len(write(job.source, unfinished, allow_no_face=allow_no_face))
            # Before the output appears, so that a kill can't leave one that looks like someone else's.
            manifest.record(job.source, digest(unfinished), origin, faces)
        return _written(job, faces, already_done=False)

    def _earlier_output(self, job: Job, source_digest: str) -> list[manifest.Entry]:
        if not os.path.lexists(job.output):
            return []
        may_be_ours = job.output.is_file() and _identity(job.output) not in self._originals
        entries = manifest.look_up(digest(job.output)) if may_be_ours else []
        if not (entries := [each for each in entries if each.came_from(job.source, source_digest)]):
            raise AurartError(
                f"{job.source}: {job.output} exists and is not an earlier copy of it, so it was left alone. "
                "Move it, or choose another output folder."
            )
        return entries


def _written(job: Job, faces: int, *, already_done: bool) -> Outcome:
    return Outcome(job.source, "protected" if faces else "look_only", job.output, faces, already_done)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
