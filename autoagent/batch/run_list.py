"""`runs.jsonl`: which run does which job on a repository. Workers add to it, the client reads."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from autoagent.core.errors import AutoagentError

RUN_LIST = "runs.jsonl"


class Start(NamedTuple):
    """One start or resume."""

    id: str
    run: str
    branch: str
    fingerprint: str
    attempt: str


def note_start(path: Path, start: Start) -> None:
    try:
        # One write at the end of the file, so that workers' lines do not mix.
        with path.open("ab", buffering=0) as file:
            file.write(json.dumps(start._asdict()).encode() + b"\n")
    except OSError as error:
        raise AutoagentError(f"Cannot write {path}: {error.strerror}.") from error


class RunList:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._read = 0
        self._starts: dict[tuple[str, str], list[Start]] = {}
        with suppress(OSError), path.open("r+b") as file:
            if file.read()[-1:] not in (b"", b"\n"):
                file.write(b"\n")  # Ends a line that a crash has torn.

    def starts_of(self, job: str, fingerprint: str) -> list[Start]:
        """Those of the job's newest run, oldest first."""
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            file.seek(self._read)
            while (line := file.readline()).endswith(b"\n"):
                self._read += len(line)
                with suppress(ValueError, TypeError):
                    start = Start(**json.loads(line))
                    self._starts.setdefault((start.id, start.fingerprint), []).append(start)
        starts = self._starts.get((job, fingerprint), [])
        return [start for start in starts if start.run == starts[-1].run]
