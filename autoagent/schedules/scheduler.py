"""What the three schedulers have in common."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from autoagent.core.errors import AutoagentError
from autoagent.core.text import one_line
from autoagent.schedules.times import Times

SHELL = "/bin/sh"
_SECONDS = 30


@dataclass(frozen=True)
class Entry:
    """A scheduler is given one script, so a job's own words never reach its syntax."""

    id: str
    """Of ASCII letters, digits, "-" and "_"."""
    times: Times
    script: Path


class Scheduler(Protocol):
    name: str

    def why_not(self, times: Times) -> str | None:
        """Why it would not fire at those times on this machine."""

    def caveat(self) -> str | None:
        """When it does not fire, beyond the machine's being off."""

    def texts(self, entry: Entry) -> dict[str, str]:
        """What `install` writes, by where it goes."""

    def install(self, entry: Entry) -> None: ...

    def remove(self, entry_id: str) -> None: ...

    def holds(self, entry_id: str) -> bool: ...


class RefusedError(AutoagentError):
    """One of the system's programs failed, or is not there."""


def ask(*words: str, given: bytes = b"") -> bytes:
    try:
        done = subprocess.run(
            words,
            input=given,
            capture_output=True,
            timeout=_SECONDS,
            env=os.environ | {"LC_ALL": "C"},
        )
    except FileNotFoundError:
        raise RefusedError(f"{words[0]} is not installed") from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RefusedError(f"{words[0]} failed: {error}") from None
    if done.returncode:
        said = one_line((done.stderr or done.stdout).decode(errors="replace"), 300).rstrip(".")
        raise RefusedError(f"{words[0]} said: {said or f'exit code {done.returncode}'}")
    return done.stdout


def refusal(*words: str) -> str | None:
    try:
        ask(*words)
    except RefusedError as error:
        return str(error)
    return None


def write_files(texts: dict[str, str]) -> None:
    for name, text in texts.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")
        os.chmod(name, 0o644)  # launchd refuses a file that others may write.
