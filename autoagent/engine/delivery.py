"""Which copy a run works in, and how much of its work has reached the user: a fold."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from autoagent.core import events as ev
from autoagent.workspace.git_state import stashes_in


class Delivery:
    def __init__(self) -> None:
        # An undo changes none of these, as they are facts about the disk.
        self.copy: ev.Copied | None = None
        """The one in which work goes on or waits. `None` if all is in the user's folder."""
        self.last_copy: ev.Copied | None = None
        self.copies: dict[str, ev.Copied] = {}
        self.of_attempt: dict[int, ev.Copied] = {}
        self.attempts: list[ev.AttemptStarted] = []
        """Those among which none has been picked yet."""
        self.ended: dict[int, ev.AttemptEnded] = {}
        self.told: set[int] = set()
        """The attempts that have been told anything but a message of the user's."""
        self._messages: dict[str, tuple[str, set[int]]] = {}
        """By id, what the user has said to them, and which have heard it."""
        self._outdated: set[int] = set()
        self.in_place: list[ev.AttemptEnded] = []
        """Of a stored run: the attempts before the one that is under way in the user's folder."""
        self.last_attempt = 0
        self.branch: str | None = None
        """The ref that has the work of a run with `--branch`."""

        self.problems: dict[str, str] = {}
        """By path, why it has not reached the user. That holds until the run changes it again."""
        self.settled: set[str] = set()
        self.conflicts: tuple[str, ...] = ()
        self.merged: set[str] = set()
        self.kept_in: str | None = None
        self.stashes: dict[str, str | None] = {}
        """By the ref that keeps it, each that a copy has left."""

    @property
    def is_waiting(self) -> bool:
        return bool(self.copy or self.attempts)

    def copy_of(self, event: ev.Event) -> ev.Copied | None:
        """The one in which the newest event happened."""
        return self.of_attempt.get(event.in_attempt, self.copy)

    def lineage(self, name: str | None) -> set[str]:
        """The copy, and those whose changes it began with."""
        return {name, *self.lineage(self.copies[name].source)} if name else set()

    def unheard_by(self, attempt: int | None) -> dict[str, str]:
        """The user's messages that only other attempts have heard."""
        return {
            key: text for key, (text, heard) in list(self._messages.items()) if attempt not in heard
        }

    def has_heard_all(self, attempt: int) -> bool:
        return attempt not in self._outdated and not self.unheard_by(attempt)

    def apply(self, event: ev.Event, stands: bool) -> None:
        match event:
            case ev.AttemptStarted():
                self.attempts.append(event)
                self.last_attempt = event.in_attempt
            case ev.AttemptEnded() if self.attempts:
                self.ended[event.number] = event
            case ev.AttemptEnded():  # It worked in place, as in earlier releases.
                self.last_attempt = event.number + 1
                self.in_place.append(event)
            case ev.RunEnded() if event.outcome.status == "completed":
                self.in_place = []
            case ev.Told(message=str(key)) if event.in_attempt:
                self._messages.setdefault(key, (event.text, set()))[1].add(event.in_attempt)
            case ev.Told(kind="task", task=str()) if self.attempts and not event.in_attempt:
                self._outdated.update(self.ended)  # The others read what came with this resume.
            case ev.Told(kind="feedback") | ev.Posted() | ev.Replied():
                self.told.add(event.in_attempt)
            case ev.Copied():
                self.copies[event.name] = event
                if event.in_attempt:
                    self.of_attempt[event.in_attempt] = event
                else:
                    self.copy = self.last_copy = event
            case ev.Picked():
                if event.number:
                    self.copy = self.last_copy = self.of_attempt[event.number]
                self.attempts, self.ended, self._messages = [], {}, {}
            case ev.Applied():
                self._take(event, stands)
            case ev.CallFinished() if stands and self.problems and event.name != ev.CHECK_CALL:
                self._settle(change.path for change in event.changes)
            case ev.FilesUndone() if stands:
                self._settle(event.paths)

    def _settle(self, paths: Iterable[str]) -> None:
        names = {str(name) for path in map(PurePosixPath, paths) for name in (path, *path.parents)}
        self.settled.update(text for path, text in self.problems.items() if path in names)
        self.problems = {path: text for path, text in self.problems.items() if path not in names}
        self.conflicts = tuple(path for path in self.conflicts if path not in names)

    def _take(self, event: ev.Applied, stands: bool) -> None:
        if event.is_whole:
            self.copy = None
        if event.branch:
            self.branch = event.branch
        if stands:
            if event.problems is not None:
                self.problems, self.conflicts = dict(event.problems), event.conflicts
            self.merged.update(event.merged)
            self.kept_in = event.kept_in or self.kept_in
            self.stashes |= stashes_in(event.changes)
