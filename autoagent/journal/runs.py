"""The folders that hold runs: making, finding and locking them (filelock cannot lock a folder)."""

import fcntl
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from autoagent.core.errors import AutoagentError, UsageError, did_you_mean
from autoagent.core.home import Home
from autoagent.core.settings import Option
from autoagent.journal.held import note_held
from autoagent.journal.store import FILE_NAME

_JOB = "job-v1"
_TICK = 2  # The seconds to which some disks round a time.
_ID_TIME = "%Y%m%d-%H%M%S"


def new_run(home: Home, workspace: Path) -> Path:
    """Make a run's folder. Its name is the run's id, and ids sort by age."""
    runs = home.of_workspace(workspace, "runs")
    while True:
        now = datetime.now(UTC)
        folder = runs / f"{now:{_ID_TIME}}-{now.microsecond // 16:04x}"
        try:
            folder.mkdir(mode=0o700)
        except FileExistsError:
            continue
        except OSError as error:
            raise AutoagentError(f"Cannot start a run in {runs}: {error.strerror}.") from error
        return folder


def run_folders(home: Home, workspace: Path | None = None) -> list[Path]:
    """The runs of one workspace or of all, oldest first."""
    key = home.key_of(workspace) if workspace else "*"
    journals = home.root.glob(f"workspaces/{key}/runs/*/{FILE_NAME}")
    return sorted((journal.parent for journal in journals), key=lambda folder: folder.name)


def runs_around(home: Home, workspace: Path, start: float, end: float) -> Iterator[Path]:
    """Leaves out, unopened, those that were closed before `start` or were made after `end`."""
    runs = home.root / "workspaces" / home.key_of(workspace) / "runs"
    # A second later, since an id is cut short to the second.
    latest = f"{datetime.fromtimestamp(end + 1, UTC):{_ID_TIME}}"
    for name in sorted(os.listdir(runs)) if runs.is_dir() else ():
        if name < latest:
            journal = f"{runs}/{name}/{FILE_NAME}"
            with suppress(OSError):
                # The log is there while it is open, and after a kill.
                if os.path.exists(f"{journal}-wal") or os.stat(journal).st_mtime >= start - _TICK:
                    yield runs / name


def folders_in(runs: Path) -> list[Path]:
    """The runs in the folder that holds one workspace's."""
    return [journal.parent for journal in runs.glob(f"*/{FILE_NAME}")]


def name_after_job(folder: Path, job: str) -> None:
    """Let `find_run` take a batch's id for the job in place of the run's."""
    with suppress(OSError):
        (folder / _JOB).write_bytes(os.fsencode(job))


def _run_of_job(home: Home, job: str, workspace: Path) -> Path | None:
    """The job's newest run: in this workspace, in the one that we stand in, or in the only one."""
    marks = sorted(home.root.glob(f"workspaces/*/runs/*/{_JOB}"))
    newest = {m.parents[2].name: m.parent for m in marks if m.read_bytes() == os.fsencode(job)}
    if len(newest) < 2:
        return next(iter(newest.values()), None)
    for key in map(home.key_of, (workspace, Path.cwd(), *Path.cwd().parents)):
        if key in newest:
            return newest[key]
    raise UsageError(
        f'Several repositories have a job "{job}". Name one with ', Option("workspace")
    )


def find_run(home: Home, run: str | None, workspace: Path) -> Path:
    """The run whose id is, starts or ends so, or that does this job; by default the newest."""
    if not run:
        if folders := run_folders(home, workspace):
            return folders[-1]
        raise UsageError(
            f"No run has used the workspace {workspace}. Name another with ",
            Option("workspace"),
            ", or pick one from `autoagent runs`.",
        )
    folders = run_folders(home)
    matches = [f for f in folders if re.search(f"^{re.escape(run)}|-{re.escape(run)}$", f.name)]
    if job := _run_of_job(home, run, workspace):  # Job "2" is not the start of every run's id.
        matches = list({job, *(f for f in matches if f"-{f.name}".endswith(f"-{run}"))})
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise UsageError(f'"{run}" matches {len(matches)} runs. Give more of the id.')
    hint = did_you_mean(run, (folder.name for folder in folders), 0.8)
    raise UsageError(f'There is no run "{run}".{hint} `autoagent runs` lists them.')


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the run's only writer. The system frees the lock when the process dies."""
    with _opened(folder.parent) as runs, _opened(folder / "lock", os.O_CREAT) as file:
        fcntl.flock(runs, fcntl.LOCK_SH)  # Waits while `idle` is held.
        # A few tries, because `is_running` holds the lock for an instant.
        for _ in range(5):
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(0.02)
        else:
            raise AutoagentError(
                f"Run {folder.name} is in use by another process. Wait for it to end, or stop it."
            )
        note_held(folder)
        yield


@contextmanager
def only_writer(folder: Path) -> Iterator[None]:
    """Wait until no other run is merging its work into this run's workspace."""
    with _opened(folder.parents[1]) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def idle(runs: Path) -> Iterator[None]:
    """Keep all of a workspace's runs from working, new ones too. Fails if one is at work."""
    with _opened(runs) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            raise AutoagentError("A run is at work in this workspace.") from error
        yield


@contextmanager
def _opened(path: Path, flags: int = 0) -> Iterator[int]:
    try:
        descriptor = os.open(path, os.O_RDONLY | flags, 0o600)
    except OSError as error:
        raise AutoagentError(f"Cannot lock {path}: {error.strerror}.") from error
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def is_running(folder: Path) -> bool:
    try:
        with (folder / "lock").open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
