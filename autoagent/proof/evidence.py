"""What the journal and the snapshots say that a run has done."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from autoagent.core import events as ev
from autoagent.core.decoding import decode
from autoagent.core.records import FileChange, FileState
from autoagent.core.services import Service
from autoagent.engine.run import Run
from autoagent.snapshots.ranks import is_clutter
from autoagent.snapshots.store import Snapshots

MAX_FILE_BYTES = 20_000_000
PUT_BACK_CALL = "put_back_protected"


class RecordedCall(NamedTuple):
    started: ev.CallStarted
    result: ev.CallFinished
    position: int
    """Of the result, in the journal."""

    @property
    def text(self) -> str:
        return " ".join(map(str, self.started.args.values()))


class _History(Service):
    """A fold over the journal, which reads only the events that are new."""

    def __init__(self) -> None:
        self._last_undo: ev.Event | None = None
        self._start_over()

    def _start_over(self) -> None:
        self._position = 0
        self._started: dict[int, ev.CallStarted] = {}
        self._members: set[int] = set()
        self.calls: list[RecordedCall] = []
        self.touched: set[str] = set()
        self.judged: list[ev.Judged] = []
        self.messages: dict[str, str] = {}
        self.unmet_by_member: tuple[str, ...] = ()
        self.claim = 0
        self.reviewer: ev.FrameOpened | None = None

    def catch_up(self, run: Run) -> None:
        journal = run.recorder.journal
        with run.recorder.lock:
            # An undo changes which of the earlier events stand.
            if (undo := journal.last(ev.Undone, ev.Redone, ev.Picked)) != self._last_undo:
                self._last_undo = undo
                self._start_over()
            for position, event, stands in journal.history(self._position):
                self._position = position
                if stands:
                    self._apply(position, event, run.state.reviewers)

    def _apply(self, position: int, event: ev.Event, reviewers: set[int]) -> None:
        match event:
            case ev.FrameOpened(kind="review"):
                self.reviewer = event
            case ev.Judged():
                self.judged.append(event)
            case _ if event.frame in reviewers:
                pass
            case ev.FrameOpened(kind="member"):
                self._members.add(event.frame)
            case ev.FrameEnded() if event.frame in self._members:
                self.unmet_by_member = event.outcome.unmet
            case ev.Replied():
                self.claim, self.reviewer = event.step, None
            case ev.CallStarted():
                self._started[event.call] = event
            case ev.CallFinished() if event.call in self._started:
                self.calls.append(RecordedCall(self._started[event.call], event, position))
                if event.name != ev.CHECK_CALL:
                    self.touched.update(change.path for change in event.changes)
            case ev.Told(message=str(message)):
                self.messages[message] = event.text
                self.judged = [j for j in self.judged if j.layer != "requirements"]
            case ev.FilesUndone():
                self.judged = [j for j in self.judged if j.layer == "requirements"]
                self.reviewer = None
            case ev.RunEnded() if event.outcome.status in ("completed", "partial"):
                self.judged = []


class Evidence:
    """Taken at one moment. It leaves out undone steps, and all that a reviewer did."""

    def __init__(self, run: Run) -> None:
        self.run, self.workspace = run, run.workplace.workspace
        (history := run.workplace.services.get(_History)).catch_up(run)
        self.calls = list(history.calls)
        self.touched = set(history.touched)
        """The paths that any call but the check has changed."""
        self.judged = list(history.judged)
        """Since the run last came to an end of its work."""
        self.messages = dict(history.messages)
        """What the user has said during the run, by id."""
        self.unmet_by_member = history.unmet_by_member
        """What the last member of a team to speak has left undone."""
        self.claim = history.claim
        """The newest step of a worker."""
        self.reviewer = history.reviewer
        """The frame that has been opened to review that step's claim."""

    @property
    def events(self) -> Iterator[ev.Event]:
        """Read from the journal each time, as they are too many to hold."""
        history, reviewers = self.run.recorder.journal.history(), self.run.state.reviewers
        return (event for _, event, stands in history if stands and event.frame not in reviewers)

    def still_good(self, layer: str) -> ev.Judged | None:
        """This claim's judgement from before a resume, unless a file has changed since."""
        judged = self.last(layer, of_claim=True)
        if judged is None or judged.files is None:
            return judged
        return judged if judged.files == self.run.workplace.stamp() else None

    def last(self, layer: str, *, of_claim: bool = False) -> ev.Judged | None:
        found = (j for j in reversed(self.judged) if j.layer == layer)
        return next((j for j in found if not of_claim or j.claim == self.claim), None)

    @cached_property
    def goals(self) -> str:
        root = self.run.state.frames.get(ev.ROOT)
        goals = "\n".join(self.run.state.started.settings.goals)
        if root is None or root.task.startswith(goals):
            return root.task if root else goals
        return f"{goals}\nThen: {root.task}"

    @cached_property
    def changes(self) -> dict[str, FileChange]:
        """Of files that people write, from before the run to now."""
        return {
            path: change
            for path, change in sorted(self.run.state.changes.items())
            if change.before != change.after
            and any(state and state.kind == "file" for state in (change.before, change.after))
            and not is_clutter(path)
        }

    def content(self, state: FileState | None) -> bytes | None:
        return self.run.workplace.services.get(Snapshots).content(state, MAX_FILE_BYTES)

    def text(self, state: FileState | None) -> str:
        decoded = decode(self.content(state) or b"")
        return "" if decoded.binary else decoded.text
