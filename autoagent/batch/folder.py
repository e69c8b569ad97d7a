"""The output folder: each job's files, `results.jsonl`, and what a later call needs to know.

Nothing that a job or the user made is deleted here. What is in the way is moved under `.batch`.
"""

import fcntl
import hashlib
import json
import os
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, TextIO

from autoagent.batch.budget import Charge
from autoagent.batch.jobs import RESULTS
from autoagent.batch.messages import JobOutcome
from autoagent.batch.run_list import RUN_LIST
from autoagent.batch.transfer import Entry, unpack
from autoagent.core.errors import AutoagentError, UsageError
from autoagent.core.events import RunStarted
from autoagent.core.home import Home
from autoagent.journal.runs import folders_in
from autoagent.journal.store import Journal

Line = dict[str, Any]
OWN = ".batch"
# A release without --repo can go on with a folder of workspaces, and must refuse one of branches.
_WORKSPACES_VERSION, _BRANCHES_VERSION = 1, 2


@contextmanager
def open_folder(
    root: Path, home: Home, tell: Callable[[str], None], repo: Path | None
) -> Iterator["OutputFolder"]:
    """Be the folder's only batch. The system frees the lock when the process dies."""
    results = root / RESULTS
    try:
        if results.exists() and not (root / OWN).exists():
            raise UsageError(f"{results} is not from a batch, and would be lost. Change --out.")
        is_new = not (root.exists() and any(root.iterdir()))
        (root / OWN / "work").mkdir(parents=True, exist_ok=True)
        if repo and is_new:  # It may lie in the checkout.
            (root / ".gitignore").write_text("*\n")
        ledger = (root / OWN / "ledger.jsonl").open("a", buffering=1)
    except OSError as error:
        raise UsageError(f"Cannot write in {root}: {error.strerror}. Change --out.") from error
    with ledger:
        try:
            fcntl.flock(ledger, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            pids = [note["pid"] for note in _lines(Path(ledger.name)) if "pid" in note]
            stop = f"stop it with `kill {pids[-1]}`, " if pids else ""
            raise UsageError(
                f"Another batch is at work in {root}. Wait for it to end, {stop}or change --out."
            ) from None
        with _explained(root):
            folder = OutputFolder(root, ledger, home, tell, repo)
        try:
            yield folder
        finally:
            folder.sweep()


class OutputFolder:
    def __init__(
        self, root: Path, ledger: TextIO, home: Home, tell: Callable[[str], None], repo: Path | None
    ) -> None:
        self.root = root
        self.own = root / OWN
        self._work = self.own / "work"
        self._draft = self._work / ".draft"
        self._ledger = ledger
        self._home = home
        self._tell = tell
        notes = list(_lines(Path(ledger.name)))
        _refuse_other_kind(root, notes, repo)
        ledger.write("\n")  # Ends a line that a crash may have torn.
        version = _BRANCHES_VERSION if repo else _WORKSPACES_VERSION
        self._note(version=version, repo=repo and str(repo), pid=os.getpid())
        self._described = {n["described"]: n["digest"] for n in notes if "described" in n}
        self.charges = [Charge(**note) for note in notes if note.keys() == {*Charge._fields}]
        self._placed = {note["placed"] for note in notes if "placed" in note}
        self._jobs = {note["attempt"]: note["job"] for note in notes if "job" in note}
        # By folder, the links that lead to it. A job's journal names its workspace by such a link.
        self._links: dict[Path, list[Path]] = {}
        for link in filter(Path.is_symlink, self._work.glob("job-*")):
            place = Path(os.path.normpath(self._work / link.readlink()))
            self._links.setdefault(place, []).append(link)
        self.results = {r["id"]: r for r in _lines(root / RESULTS) if {"id", "status"} <= r.keys()}

    def is_finished(self, job: str, fingerprint: str) -> bool:
        line = self.results.get(job, {})
        same = (line.get("status"), line.get("fingerprint")) == ("completed", fingerprint)
        return same and (self.root / job).is_dir()

    def refuse_foreign(self, name: str) -> None:
        is_ours = name in self._placed or name in self._described
        if not is_ours and os.path.lexists(self.root / name):
            raise UsageError(
                f"{self.root / name} is not from a batch, and would be replaced. "
                "Move it, or change --out."
            )

    def note_charge(self, charge: Charge) -> None:
        self._note(**charge._asdict())

    def workspace_for(self, job: str, attempt: str) -> Path:
        """Where a worker on this machine is to work."""
        self._note(attempt=attempt, job=job)
        self._jobs[attempt] = job
        return self._work / attempt

    def place_workspace(self, job: str, attempt: str) -> None:
        """Make a local attempt's workspace the job's folder, whatever it holds."""
        if (workspace := self._work / attempt).is_dir():
            with _explained(self.root):
                self._move_with_history(workspace, self._make_way_for(job))

    def place_files(self, job: str, files: Sequence[Entry]) -> None:
        """Make what a cluster sent the job's folder, in one move."""
        shutil.rmtree(self._draft, ignore_errors=True)
        unpack(files, self._draft)
        with _explained(self.root):
            self._draft.rename(self._make_way_for(job))

    def place_description(self, name: str, text: str) -> None:
        """The user may have edited the last one. That stays while it holds, and is then kept."""
        path, data, last = self.root / name, text.encode(), self._described.get(name)
        if last == _digest(data) and path.exists():
            return
        with _explained(self.root):
            (draft := self.own / "description").write_bytes(data)
            if path.is_symlink() or (path.exists() and _digest(path.read_bytes()) != last):
                (aside := self.own / "replaced").mkdir(exist_ok=True)
                path.rename(_unused(aside / name))
                self._tell(f"Descriptions that you had edited are kept in {aside}.")
            self._described[name] = _digest(data)
            self._note(described=name, digest=self._described[name])
            draft.replace(path)

    def line_of(self, job: str, fingerprint: str, ending: JobOutcome) -> Line:
        line = {"type": "result", "id": job} | ending.as_line()
        return line | {"workspace": str(self.root / job), "fingerprint": fingerprint}

    def append(self, line: Line) -> None:
        self.results[line["id"]] = line
        with _explained(self.root), (self.root / RESULTS).open("a") as file:
            file.write(json.dumps(line) + "\n")
            file.flush()
            os.fsync(file.fileno())

    def rewrite(self, results: Mapping[str, Line]) -> None:
        draft = self.own / RESULTS
        with _explained(self.root), draft.open("w") as file:
            file.writelines(json.dumps(line) + "\n" for line in results.values())
            file.flush()
            os.fsync(file.fileno())
            draft.replace(self.root / RESULTS)
        self.results = dict(results)

    def sweep(self) -> None:
        """Set aside what attempts that were cut off had made. Links stay: journals name them."""
        shutil.rmtree(self._draft, ignore_errors=True)  # The worker still has the original.
        unfinished = self.own / "unfinished"
        for path in sorted(self._work.glob("job-*")):
            with suppress(OSError):  # It stays where it is, for the next batch to try.
                if path.is_symlink():
                    continue
                if not any(path.iterdir()):
                    path.rmdir()
                    continue
                unfinished.mkdir(exist_ok=True)
                name = self._jobs.get(path.name, path.name)
                self._move_with_history(path, _unused(unfinished / name))
                self._tell(f"What unfinished attempts had made is kept in {unfinished}.")

    def _make_way_for(self, job: str) -> Path:
        target, aside = self.root / job, self.own / "replaced" / job
        self._note(placed=job)
        if os.path.lexists(target):
            aside.parent.mkdir(exist_ok=True)
            if os.path.lexists(aside):
                self._move(aside, _unused(aside))
            self._move(target, aside)
            self._tell(f"The earlier folders of jobs that ran again are kept in {aside.parent}.")
        self._drop_links_to(target)
        return target

    def _move_with_history(self, workspace: Path, final: Path) -> None:
        """Have a local job's run belong to its final folder, for `show`, `report` and `resume`."""
        self._links[workspace] = [workspace]
        old = self._home.of_workspace(workspace)
        if self._move(workspace, final):
            shutil.rmtree(old, ignore_errors=True)

    def _move(self, folder: Path, final: Path) -> bool:
        """Move a folder with its jobs' runs and links. Returns whether those could follow."""
        self._drop_links_to(final)
        if folder.is_symlink():  # The user's: the history is that of the place it leads to.
            folder.rename(final)
            return False
        old = self._home.of_workspace(folder)  # Asked now: a link may take the folder's place.
        # Only a writable folder can be moved to another, and the job may have closed its own.
        folder.chmod(folder.stat().st_mode | stat.S_IRWXU)
        folder.rename(final)
        self._links[final] = links = self._links.pop(folder, [])
        with suppress(OSError):  # The result counts for more than its history.
            for link in links:
                link.unlink(missing_ok=True)
                link.symlink_to(os.path.relpath(final, self._work))
            if links:
                self._move_runs(old, folder, final)
            return True
        return False

    def _move_runs(self, old: Path, folder: Path, final: Path) -> None:
        """A run that the user began in the folder names it by its path, so it cannot follow."""
        runs = folders_in(old / "runs")
        moving = [run for run in runs if folder in self._links[final] or not _names(run, folder)]
        for run in moving:
            run.rename(self._home.of_workspace(final, "runs") / run.name)
        if (snapshots := old / "snapshots").exists():
            shutil.copytree(
                snapshots,
                self._home.of_workspace(final, "snapshots"),
                copy_function=os.replace if moving == runs else shutil.copy2,
                dirs_exist_ok=True,
            )

    def _drop_links_to(self, free: Path) -> None:
        """The user removed that folder. Its runs must not act on the next one of that name."""
        for link in self._links.pop(free, []):
            link.unlink(missing_ok=True)

    def _note(self, **note: object) -> None:
        with _explained(self.root):
            self._ledger.write(json.dumps(note) + "\n")


def _refuse_other_kind(root: Path, notes: list[Line], repo: Path | None) -> None:
    calls = [note for note in notes if "version" in note]
    if any(call["version"] > _BRANCHES_VERSION for call in calls):
        raise UsageError(f"{root} is from a newer autoagent. Upgrade, or change --out.")
    if calls and (earlier := calls[-1].get("repo")) != (repo and str(repo)):
        kind = f"with --repo {earlier}" if earlier else "without --repo"
        raise UsageError(f"{root} is from a batch {kind}. Change --out.")
    if repo and not calls and os.path.lexists(root / RUN_LIST):
        raise UsageError(f"{root / RUN_LIST} is not from a batch. Move it, or change --out.")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _names(run: Path, folder: Path) -> bool:
    with suppress(AutoagentError), Journal(run) as journal:
        started = journal.last(RunStarted)
        return started is not None and Path(started.settings.workspace) == folder
    return False


def _unused(path: Path) -> Path:
    """That name, or the first of `NAME~1`, `NAME~2`... that is free. No job's id holds a tilde."""
    names = (path.with_name(f"{path.name}~{n}") if n else path for n in count())
    return next(name for name in names if not os.path.lexists(name))


def _lines(path: Path) -> Iterator[Line]:
    """The whole lines. A torn one counts as never written."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        for text in file:
            with suppress(ValueError):
                if isinstance(line := json.loads(text), dict):
                    yield line


@contextmanager
def _explained(root: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AutoagentError(
            f"Cannot write {error.filename or root}: {error.strerror}. "
            "Mend that, and run the batch again: finished jobs are kept."
        ) from error
