"""Whether instructions and skills are the user's, or what some run wrote unasked."""

import hashlib
import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from autoagent.config.run_writes import RunWrites, link_digest
from autoagent.config.saves import blob_ids, was_saved
from autoagent.config.writes import Version, Writes
from autoagent.core.errors import AutoagentError
from autoagent.core.home import Home
from autoagent.core.services import Service
from autoagent.core.settings import Settings
from autoagent.journal.held import RunWatch, stamp_of
from autoagent.journal.runs import is_running
from autoagent.journal.store import Journal
from autoagent.snapshots.scan import time_digest
from autoagent.snapshots.store import Snapshots
from autoagent.workspace.git import ask_git
from autoagent.workspace.instructions import GUIDE_NAMES, Unasked

_MOST_LINKS = 40


class Authorship(Service):
    def __init__(self, home: Home) -> None:
        self._home = home
        self._lock = threading.RLock()
        self._folds: dict[Path, RunWrites] = {}
        self._watches: dict[Path, RunWatch] = {}
        self._not_in_git: set[tuple[Path, str]] = set()

    @cached_property
    def _writes(self) -> Writes:
        return Writes(self._home)

    def close(self) -> None:
        if "_writes" in vars(self):
            self._writes.close()

    def keep(self, folder: Path) -> None:
        """Index a run whose lock the caller holds, and which is not at work."""
        with self._lock, self._writes.transaction():
            self._enter(folder, is_live=False)

    def unasked(self, file: Path, data: bytes | None = None) -> Unasked | None:
        """Who wrote the file, or a link on the way to it, if not the user.

        Pass `data` if it was read already, so that what is judged is what will be used.
        """
        for path in (*_links_to(file), Path(os.path.realpath(file))):
            try:
                info, is_link = path.lstat(), path.is_symlink()
                content = os.fsencode(os.readlink(path)) if is_link else data
            except OSError:
                continue
            with self._lock, self._writes.transaction():
                self._catch_up(path)
                if found := self._judge(path, info, content, is_link):
                    return found
                if data and not is_link:
                    # A call that is killed does not record what it replaced.
                    digest = hashlib.sha256(data).hexdigest()
                    self._writes.add_version(path, digest, None, time.time())
        return None

    def _judge(
        self, path: Path, info: os.stat_result, data: bytes | None, is_link: bool
    ) -> Unasked | None:
        # Unlike the time of modification, code cannot set this one back.
        writes, changed = self._writes, info.st_ctime
        versions = writes.versions_at(path)
        spans = writes.spans_at(changed) or writes.spans_at(info.st_mtime)
        if not (spans or any(version.run for version in versions.values())):
            return None
        if is_link:
            digest = link_digest(os.fsdecode(data or b""))
        else:
            digest = _digest_of(path) if data is None else hashlib.sha256(data).hexdigest()
        here = [span for span in spans if path.is_relative_to(span.scope)]
        version = versions.get(digest) or versions.get(time_digest(info))
        if version is None:
            # A folder that was moved since holds its files as the run left them.
            moved = writes.writers_of(digest) & {span.run for span in spans}
            run = next(iter(moved or [span.run for span in here if span.unseen]), None)
        elif version.run and not here and was_saved(path, info, data, version.last):
            run = None
        elif (
            version.run
            and path.name in GUIDE_NAMES
            and changed < writes.first_call_of(version.run)
            and writes.writers_of(digest) == {version.run}
        ):
            run = None  # The run moved its folder, and left the file alone.
        else:
            run = version.run
        if run is None or self._was_in_git(path, data, digest, run):
            if version and version.run:
                writes.add_version(path, digest, None, 0)
            return None
        if version is None:
            own = [known for known, each in versions.items() if each.run is None]
            version = Version(run, changed, max(own, key=lambda d: versions[d].last, default=None))
            if run not in {folder.name for folder in self._folds}:
                writes.add_version(path, digest, *version)
        users_own = None if is_link else self._users_own(version, versions, run)
        return Unasked(run, path, users_own, all(each.run for each in versions.values()))

    def _was_in_git(self, path: Path, data: bytes | None, digest: str, run: str) -> bool:
        """Whether a commit from before the run holds this content at this path."""
        commits = self._writes.start_of(run)[1]
        if not commits or (path, digest) in self._not_in_git:
            return False
        words = ["--no-replace-objects", "rev-list", "--objects", "--full-history"]
        words += ["--ignore-missing", "--stdin", "--", f":(literal){path.name}"]
        listed = ask_git(path.parent, *words, feed=commits.encode())
        known = {line.partition(" ")[0] for line in listed.splitlines()}
        with suppress(OSError):
            if known and not known.isdisjoint(
                blob_ids(path.read_bytes() if data is None else data)
            ):
                return True
        self._not_in_git.add((path, digest))
        return False

    def _users_own(
        self, version: Version | None, versions: dict[str, Version], run: str
    ) -> bytes | None:
        """What the file held before runs changed it, if the snapshots still have that."""
        for _ in versions:
            if not (version and version.run and (digest := version.previous)):
                break
            run, version = version.run, versions.get(digest)
            if version and version.run is None and ":" not in digest:
                settings = Settings(workspace=str(self._writes.start_of(run)[0]))
                return Snapshots(settings, self._home).read(digest)
        return None

    def _catch_up(self, path: Path) -> None:
        """Index what is new in the runs of every workspace that holds the file."""
        changed: list[Path] = []
        watches, self._watches = self._watches, {}  # If this is cut short, all are looked at again.
        for workspace in path.parents:
            runs = self._home.root / "workspaces" / Home.key_of(workspace) / "runs"
            stamps = watches.setdefault(runs, RunWatch(runs)).stamps()
            changed += (runs / run for run, stamp in stamps if stamp != self._writes.stamp_of(run))
        for folder in sorted(changed, key=lambda folder: folder.name):
            self._enter(folder, is_live=is_running(folder))
        self._watches = watches

    def _enter(self, folder: Path, *, is_live: bool) -> None:
        stamp = stamp_of(folder)
        if stamp and (is_live or stamp != self._writes.stamp_of(folder.name)):
            fold = self._folds.setdefault(folder, RunWrites(folder, self._writes))
            # One damaged journal must not stop every later run.
            with suppress(AutoagentError), Journal(folder) as journal:
                fold.enter(journal, "" if is_live else stamp)
        if not is_live:
            self._folds.pop(folder, None)


def _links_to(file: Path) -> Iterator[Path]:
    """Each link that opening the file goes through."""
    real, rest, links = Path("/"), list(file.absolute().parts[1:]), 0
    while rest and links < _MOST_LINKS:
        part = rest.pop(0)
        step = real.parent if part == ".." else real / part
        try:
            target = step.readlink()
        except OSError:
            real = step
            continue
        yield step
        links += 1
        real, rest = Path("/"), [*(real / target).parts[1:], *rest]


def _digest_of(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return ""
