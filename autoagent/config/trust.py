"""Files that count only once the user has accepted them, just as they are."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from autoagent.config.sources import trust_store
from autoagent.core.errors import UsageError
from autoagent.core.text import listed

_MOST_NAMED = 6


@dataclass(frozen=True)
class Grant:
    """One thing that a file allows once it is accepted."""

    name: str
    value: str
    """Without its secrets."""
    takes: tuple[str, ...] = ()
    """The shell's variables that go into it."""


@dataclass(frozen=True)
class FileSet:
    """Files that are trusted together: a change to any takes the trust from all."""

    path: Path
    """What the user knows them as: the main file, or a job's folder."""
    files: Mapping[Path, bytes]
    """As they were shown. Use these bytes, whatever the files hold by then."""
    grants: tuple[Grant, ...]

    @property
    def content(self) -> bytes:
        if list(self.files) == [self.path]:
            return self.files[self.path]
        return b"".join(self._digests())

    def _digests(self) -> Iterator[bytes]:
        for path, data in sorted(self.files.items()):
            name = os.fsencode(os.path.relpath(path, self.path))
            yield b"\0%b\0%b" % (name, hashlib.sha256(data).digest())


AskTrust = Callable[[FileSet, str], bool]
"""Shows the files and why they need trust, and returns the user's answer."""


def accept(files: FileSet) -> None:
    trust_store().accept(files.path, files.content)


def is_trusted(files: FileSet) -> bool:
    return trust_store().is_accepted(files.path, files.content)


def require_trust(files: FileSet, ask: AskTrust | None = None, why: str | None = None) -> None:
    """Return only if the files are trusted, or the user now says so. `why` follows their name."""
    if is_trusted(files):
        return
    if why is None:
        names = listed([grant.name for grant in files.grants], _MOST_NAMED)
        was = trust_store().was_accepted(files.path)
        why = "has changed since you trusted it" if was else "is not trusted yet"
        why += f", and it sets {names}" if names else ""
    if not (ask and ask(files, why)):
        raise UsageError(
            f"{files.path} {why}. Read it over, and if you agree, run `autoagent trust` in "
            f"{Path.cwd()}."
        )
    accept(files)
