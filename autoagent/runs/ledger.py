"""Each of a run's changes, with where it was made and whether it has reached the user."""

from dataclasses import dataclass
from functools import cached_property

from autoagent.core import events as ev
from autoagent.core.records import FileChange
from autoagent.engine.delivery import Delivery
from autoagent.journal.store import Journal
from autoagent.runs.partial_undo import changes_in_force
from autoagent.runs.selection import is_within


@dataclass(frozen=True, eq=False)
class Entry:
    position: int
    change: FileChange
    copy: ev.Copied | None
    """`None` if it was made in the user's folder."""

    @property
    def is_own_git(self) -> bool:
        """A copy's repository is never merged file by file. Its submodules' are."""
        parts = self.change.path.split("/")
        return bool(
            self.copy and self.copy.has_git and parts[0] == ".git" and parts[1:2] != ["modules"]
        )


@dataclass(frozen=True, eq=False)
class Application:
    position: int
    event: ev.Applied
    copies: set[str]

    @cached_property
    def changes(self) -> dict[str, FileChange]:
        return {change.path: change for change in self.event.changes}

    @cached_property
    def _held_back(self) -> set[str]:
        return {path for path, _ in self.event.problems or ()}

    def gave(self, entry: Entry) -> bool:
        path = entry.change.path
        if not entry.copy or entry.position > self.position:
            return False
        if entry.copy.name not in self.copies:
            return path in self.changes and path in self.event.retried
        return path in self.changes or (
            self.event.is_whole and (entry.is_own_git or not is_within(path, self._held_back))
        )


class Ledger:
    def __init__(self, journal: Journal) -> None:
        self.delivery = delivery = Delivery()
        self.applications: list[Application] = []
        self.interrupted: list[ev.Applying] = []
        self.undos: list[tuple[int, int]] = []
        """Each with its position, and that of the first event which it took back."""
        self.commits: dict[str, int] = {}
        """By id, the position at which each that stands was made."""
        self.all_commits: set[str] = set()
        self.by_check: set[int] = set()
        """The positions of the check's own results."""
        standing, copies = [], {}
        for position, event, stands in journal.history():
            delivery.apply(event, stands)
            self._note(position, event)
            if stands and isinstance(event, ev.CallFinished | ev.FilesUndone | ev.Applied):
                standing.append((position, event))
                copies[position] = delivery.copy_of(event)
                for commit in getattr(event, "commits", None) or ():
                    self.commits.setdefault(commit.id, position)
        self.entries = [Entry(at, change, copies[at]) for at, change in changes_in_force(standing)]

    def _note(self, position: int, event: ev.Event) -> None:
        match event:
            case ev.Applying():
                self.interrupted.append(event)
            case ev.Applied():
                copies = self.delivery.lineage(event.copy_name)
                self.applications.append(Application(position, event, copies))
                self.interrupted = []
                self.all_commits.update(commit.id for commit in event.commits or ())
            case ev.Picked():  # Whoever picks again has taken the earlier choice back.
                rivals = {c.name for n, c in self.delivery.of_attempt.items() if n >= event.first}
                self.applications = [
                    a for a in self.applications if a.event.copy_name not in rivals
                ]
            case ev.Undone() | ev.FilesUndone():
                self.undos.append((position, event.since))
            case ev.CallFinished(name=ev.CHECK_CALL, from_code=True):
                self.by_check.add(position)

    def giver_of(self, entry: Entry) -> Application | None:
        return next((each for each in self.applications if each.gave(entry)), None)

    def in_copy(self, copy: ev.Copied | None) -> list[Entry]:
        names = self.delivery.lineage(copy.name if copy else None)
        return [entry for entry in self.entries if entry.copy and entry.copy.name in names]

    def waiting(self) -> list[Entry]:
        """The changes to files that the user lacks: the newest copy's, and older conflicts."""
        own, conflicts = set(self.in_copy(self.delivery.last_copy)), set(self.delivery.conflicts)
        entries = (
            e
            for e in self.entries
            if e in own or (e.copy and conflicts and is_within(e.change.path, conflicts))
        )
        return [entry for entry in entries if not (entry.is_own_git or self.giver_of(entry))]
