"""What this machine knows of a job: how its runs ended, and whether one is under way."""

import fcntl
import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import Field, ValidationError

from autoagent.core.errors import AutoagentError
from autoagent.core.home import Home
from autoagent.core.records import Record, Status
from autoagent.jobs.baseline import Memory
from autoagent.workspace.disk import replacing

_RUNS, _MEMORY = "runs-v1.jsonl", "v1.json"


class JobRun(Record):
    time: float = Field(default_factory=time.time)
    """When it began."""
    run: str | None = None
    """`None` if it could not start."""
    status: Status
    replayed: bool = False
    reason: str = ""
    """The start of its answer, or of why it did not complete."""
    doubts: int = 0
    workspace: str = ""


class JobBusyError(AutoagentError):
    pass


class JobState:
    def __init__(self, home: Home, job_folder: Path) -> None:
        """It takes the job's folder, so that a job which no longer loads has a record too."""
        self._home, self._name = home, job_folder.name
        self._key = hashlib.sha256(os.fsencode(job_folder.resolve())).hexdigest()[:16]

    @property
    def folder(self) -> Path:
        return self._home.folder("jobs", self._key)

    def file_for(self, workspace: Path, suffix: str) -> Path:
        return self.folder / f"{Home.key_of(workspace)}.{suffix}"

    def note(self, run: JobRun) -> None:
        """A run is noted as stopped when it begins, so that a kill shows, and again at its end."""
        with suppress(OSError), (self.folder / _RUNS).open("ab", buffering=0) as file:
            file.write(b"\n" + run.model_dump_json().encode())  # After a torn line, too.

    def runs(self) -> list[JobRun]:
        """Oldest first."""
        found: dict[object, JobRun] = {}
        with suppress(OSError):
            for line in (self.folder / _RUNS).read_bytes().splitlines():
                with suppress(ValidationError):
                    each = JobRun.model_validate_json(line)
                    found[each.run or each.time] = each
        return sorted(found.values(), key=lambda each: each.time)

    def memory(self, workspace: Path) -> Memory:
        with suppress(OSError, ValidationError):
            return Memory.model_validate_json(self.file_for(workspace, _MEMORY).read_bytes())
        return Memory()

    def remember(self, workspace: Path, memory: Memory) -> None:
        with (
            suppress(OSError),
            replacing(self.folder, self.file_for(workspace, _MEMORY), 0o600) as file,
        ):
            file.write(memory.model_dump_json().encode())

    @contextmanager
    def running(self, workspace: Path) -> Iterator[None]:
        """Be the job's only run in this workspace, or raise `JobBusyError`."""
        with self.file_for(workspace, "lock").open("a") as file:
            for _ in range(5):  # `is_running` holds the lock for an instant.
                with suppress(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(0.02)
            else:
                raise JobBusyError(
                    f'The job "{self._name}" is running already. Wait for it to end, or stop it.'
                )
            yield

    @property
    def is_running(self) -> bool:
        for path in self.folder.glob("*.lock"):
            with path.open() as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    return True
        return False

    @contextmanager
    def updating(self) -> Iterator[None]:
        """Held to read or write the job's files, which must fit each other."""
        with (self.folder / "update").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
