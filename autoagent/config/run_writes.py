"""Entering one run's journal into the index of writes."""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path, PurePosixPath

from autoagent.config.writes import Span, Writes
from autoagent.core import events as ev
from autoagent.core.decoding import unescape_name
from autoagent.core.records import FileChange, FileState
from autoagent.engine.teams.team import USER
from autoagent.journal.heartbeat import BEAT_SECONDS, last_alive, touching
from autoagent.journal.store import Journal
from autoagent.workspace.disk import BULKY_FOLDERS
from autoagent.workspace.git import ask_git
from autoagent.workspace.instructions import GUIDE_NAMES, is_instruction
from autoagent.workspace.paths import Workspace

_COMMITS_FILE, _BACKGROUND_FILE = "commits-v1", "background-v1"
_MOST_COMMITS, _MOST_REPOSITORIES = 200, 20
# Among the open calls, whose numbers start at 1.
_APPLYING = 0
_PATH = re.compile(r"[\w./@~-]+", re.ASCII)


def note_commits(folder: Path, workspace: Workspace) -> None:
    """What git holds before a run is the user's, whoever then checks it out."""
    tops = [workspace.root] if workspace.repository else []
    tops += [git.parent for git in sorted(workspace.root.glob("*/.git"))[:_MOST_REPOSITORIES]]
    newest = (ask_git(top, "rev-list", "--no-walk", "--all").split() for top in tops)
    if commits := [commit for each in newest for commit in each[:_MOST_COMMITS]]:
        with suppress(OSError):
            (folder / _COMMITS_FILE).touch(mode=0o600)
            (folder / _COMMITS_FILE).write_text("".join(f"{commit}\n" for commit in commits))


def timing_background(folder: Path, is_at_work: Callable[[], bool]) -> AbstractContextManager[None]:
    """Keep the last time that a background process ran: a kill leaves its writes unlisted."""
    return touching(folder / _BACKGROUND_FILE, is_at_work)


def link_digest(target: str) -> str:
    return "link:" + hashlib.sha256(os.fsencode(target)).hexdigest()


class RunWrites:
    """A fold over one journal. Entering an event twice does no harm."""

    def __init__(self, folder: Path, writes: Writes) -> None:
        self._folder, self._writes, self._run = folder, writes, folder.name
        self._position = 0
        self._started: ev.RunStarted | None = None
        self._named: set[str] = set()
        """The words and paths in what the user has said."""
        self._linked: set[str] = set()
        """Where the instructions that they named lead."""
        self._before: dict[Path, str] = {}
        """For each changed path, the digest that it last had before a change."""
        self._open: dict[int, float] = {}
        self._closed: set[Path] = set()
        """Folders that the run made unreadable, which hides what it put there."""
        self._is_in_copy = False
        self._first = self._last = 0.0
        """Since the newest start or resume: when the first call began, and the last ended."""

    def enter(self, journal: Journal, stamp: str) -> None:
        """`stamp` is the journal's, or empty if the run is at work and must be read again."""
        for position, event, _ in journal.history(self._position):
            self._apply(event)
            self._position = position
        if self._started is None:
            return
        if self._first:
            # Earlier spans stay, as a resume overwrites the files that tell when a kill came.
            self._writes.drop_spans(self._run, self._first)
            self._add_spans(*self._unseen())
        if stamp:
            self._writes.note_run(self._run, stamp, self._root, self._commits())

    def _commits(self) -> str:
        with suppress(OSError):
            return (self._folder / _COMMITS_FILE).read_text()
        return ""

    @property
    def _root(self) -> Path:
        assert self._started
        return Path(self._started.settings.workspace)

    def _apply(self, event: ev.Event) -> None:
        match event:
            case ev.RunStarted():
                if self._first:
                    self._add_spans(self._last, self._last)
                self._started, self._first = event, 0.0
                self._hear("\n".join(event.settings.goals))
                self._writes.note_run(self._run, "", self._root, self._commits())
            case ev.Told(message=str()):
                self._hear(event.text)
            case ev.Posted() if event.author == USER:
                self._hear(event.text)
            case ev.Told(kind="task", frame=ev.ROOT, task=str(task)):
                self._hear(task)
            case ev.CallStarted():
                self._first, self._last = self._first or event.time - ev.CLOCK_SLACK, event.time
                if event.tracked and not (self._is_in_copy or event.in_attempt):
                    self._open[event.call] = event.time
            case ev.Copied() if not event.in_attempt:
                self._is_in_copy = True
            case ev.Applying():
                if self._first and not self._open:
                    self._add_spans(self._last, self._last)
                    self._first = 0.0
                self._first, self._last = self._first or event.time - ev.CLOCK_SLACK, event.time
                self._open.setdefault(_APPLYING, event.time)
                for change in event.changes:
                    self._add(change, event.time)
            case ev.Applied():
                self._is_in_copy &= not event.is_whole
                if self._open.pop(_APPLYING, None):
                    self._last = event.time
                    for change in event.changes:
                        self._add(change, event.time)
            case ev.CallFinished():
                self._open.pop(event.call, None)
                self._last = max(self._last, event.time)
                for change in event.changes:
                    self._add(change, event.time)
            case ev.Undone() | ev.Redone() | ev.FilesUndone():
                for path in self._before:
                    self._writes.note_undo(path, event.time)

    def _hear(self, text: str) -> None:
        for word in _PATH.findall(text):
            path = os.path.normpath(os.path.expanduser(word.rstrip(".") or "."))
            self._named.add(path.removeprefix(f"{self._root}/").lower())
            if os.path.basename(path) in GUIDE_NAMES:
                # CLAUDE.md is often a link, and writing it changes the file that it leads to.
                self._linked.add(os.path.relpath((self._root / path).resolve(), self._root).lower())

    def _is_named(self, name: str) -> bool:
        path, named = PurePosixPath(name.lower()), self._named
        if str(path) in self._linked:
            return True
        if {str(path), f"{self._root.name.lower()}/{path}"} & named:
            # To ask for a README is not to ask for instructions, though AGENTS.md may import it.
            folders_above = (self._root / folder for folder in Path(name).parents)
            if is_instruction(name) or any(os.path.isfile(f / "SKILL.md") for f in folders_above):
                return True
        if "skills" not in path.parts[:-2]:
            return False
        # A skill is a folder, so naming that names its files.
        depth = path.parts.index("skills") + 1
        folders = {"/".join(path.parts[:end]) for end in range(max(depth, 2), len(path.parts))}
        is_called = path.parts[depth] in named and not named.isdisjoint({"skill", "skills"})
        return is_called or not named.isdisjoint(folders)

    def _add(self, change: FileChange, moment: float) -> None:
        name = unescape_name(change.path)
        if not (BULKY_FOLDERS.isdisjoint(name.split("/")) or is_instruction(name)):
            return
        path, before, after = self._root / name, _digest(change.before), _digest(change.after)
        if change.after and change.after.kind == "folder" and not change.after.kept:
            self._closed.add(path)
        previous = self._before[path] = before or self._before.get(path, "")
        if before:
            self._writes.add_version(path, before, None, moment)
        if after and self._is_named(name):
            self._writes.add_version(path, after, None, 0)
        elif after:
            self._writes.add_version(path, after, self._run, moment, previous or None)

    def _unseen(self) -> tuple[float, float]:
        """The time for which an open call, or a background process, has not been looked at."""
        start, end = min(self._open.values(), default=self._last), 0.0
        if self._open:
            end = last_alive(self._folder, start)
        with suppress(OSError):
            if (beat := (self._folder / _BACKGROUND_FILE).stat().st_mtime) > self._last:
                end = max(end, beat + 2 * BEAT_SECONDS)
        return start, end

    def _add_spans(self, unseen_from: float, unseen_to: float) -> None:
        assert self._started
        run, add, end = self._run, self._writes.add_span, max(self._last, unseen_to)
        add(Span(run, self._first, self._root, False, end))
        if unseen_to > unseen_from:
            add(Span(run, unseen_from - ev.CLOCK_SLACK, self._root, True, unseen_to))
        for folder in {*self._closed, *map(Path, self._started.settings.allow_write)}:
            add(Span(run, self._first, Path(os.path.realpath(folder)), True, end))


def _digest(state: FileState | None) -> str | None:
    if state is None or state.kind == "folder":
        return None
    return link_digest(unescape_name(state.digest)) if state.kind == "link" else state.digest
