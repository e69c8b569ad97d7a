"""The output folder: each job's files, `results.jsonl`, and what a later call needs to know."""

import fcntl
import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from autoagent.batch.budget import Charge
from autoagent.batch.jobs import RESULTS
from autoagent.batch.messages import FORMAT_VERSION, JobOutcome
from autoagent.batch.transfer import Entry, unpack
from autoagent.core.errors import AutoagentError, UsageError

Line = dict[str, Any]
_OWN = ".batch"


@contextmanager
def open_folder(root: Path) -> Iterator["OutputFolder"]:
    """Be the folder's only batch. The system frees the lock when the process dies."""
    results = root / RESULTS
    try:
        if results.exists() and not (root / _OWN).exists():
            raise UsageError(f"{results} is not from a batch, and would be lost. Change --out.")
        (root / _OWN / "work").mkdir(parents=True, exist_ok=True)
        ledger = (root / _OWN / "ledger.jsonl").open("a", buffering=1)
    except OSError as error:
        raise UsageError(f"Cannot write in {root}: {error.strerror}. Change --out.") from error
    with ledger:
        try:
            fcntl.flock(ledger, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(
                f"Another batch is at work in {root}. Wait for it to end, or change --out."
            ) from None
        with _explained(root):
            folder = OutputFolder(root, ledger)
        try:
            yield folder
        finally:
            folder.sweep()


class OutputFolder:
    def __init__(self, root: Path, ledger: TextIO) -> None:
        self.root = root
        self.own = root / _OWN
        self.work = self.own / "work"
        self._ledger = ledger
        notes = list(_lines(Path(ledger.name)))
        if any(note.get("version", 0) > FORMAT_VERSION for note in notes):
            raise UsageError(f"{root} is from a newer autoagent. Upgrade, or change --out.")
        ledger.write("\n")  # Ends a line that a crash may have torn.
        self._note(version=FORMAT_VERSION)
        self.charges = [Charge(**note) for note in notes if note.keys() == {*Charge._fields}]
        self._placed = {note["placed"] for note in notes if "placed" in note}
        self.results = {r["id"]: r for r in _lines(root / RESULTS) if {"id", "status"} <= r.keys()}

    def is_finished(self, job: str, fingerprint: str) -> bool:
        line = self.results.get(job, {})
        same = (line.get("status"), line.get("fingerprint")) == ("completed", fingerprint)
        return same and (self.root / job).is_dir()

    def refuse_foreign(self, job: str) -> None:
        if job not in self._placed and os.path.lexists(self.root / job):
            raise UsageError(
                f"{self.root / job} is not from a batch, and would be replaced. "
                "Move it, or change --out."
            )

    def note_charge(self, charge: Charge) -> None:
        self._note(**charge._asdict())

    def place(self, job: str, files: Sequence[Entry]) -> None:
        """Make these the job's folder in one move. The one before is set aside."""
        draft, target, aside = self.work / ".draft", self.root / job, self.own / "replaced" / job
        shutil.rmtree(draft, ignore_errors=True)
        unpack(files, draft)
        with _explained(self.root):
            self._note(placed=job)
            if os.path.lexists(target):
                aside.parent.mkdir(exist_ok=True)
                shutil.rmtree(aside, ignore_errors=True)
                target.rename(aside)
            draft.rename(target)

    def line_of(self, job: str, fingerprint: str, ending: JobOutcome) -> Line:
        usage = {**ending.usage.model_dump(), "total_tokens": ending.usage.total}
        line = {"type": "result", "id": job, **ending.model_dump(), "usage": usage}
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
        """Remove the workspaces of attempts that were cut off. Links stay: journals name them."""
        for path in self.work.glob("*"):
            shutil.rmtree(path, ignore_errors=True)

    def _note(self, **note: object) -> None:
        with _explained(self.root):
            self._ledger.write(json.dumps(note) + "\n")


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
