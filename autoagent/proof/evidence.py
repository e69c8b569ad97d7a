"""What the journal and the snapshots say that a run has done."""

from functools import cached_property
from typing import NamedTuple

from autoagent.core import events as ev
from autoagent.core.decoding import decode
from autoagent.core.records import FileChange, FileState
from autoagent.engine.run import Run
from autoagent.snapshots.ranks import is_clutter
from autoagent.snapshots.store import Snapshots
from autoagent.workspace.paths import Workspace

MAX_FILE_BYTES = 20_000_000
CHECK_CALL, PUT_BACK_CALL = "check", "put_back_protected"


class RecordedCall(NamedTuple):
    started: ev.CallStarted
    result: ev.CallFinished

    @property
    def text(self) -> str:
        return " ".join(map(str, self.started.args.values()))


class Evidence:
    """Taken at one moment. It leaves out undone steps, and all that a reviewer did."""

    def __init__(self, run: Run) -> None:
        self.run, self.workspace = run, run.services.get(Workspace)
        self.events: list[ev.Event] = []
        self.calls: list[RecordedCall] = []
        self.judged: list[ev.Judged] = []
        """Since the run last came to an end of its work."""
        self.messages: dict[str, str] = {}
        """What the user has said during the run, by id."""
        self.claim = 0
        """The newest step of a worker."""
        self.reviewer: int | None = None
        """The frame that has been opened to review that step's claim."""
        reviewers, started = set[int](), {}
        for event in (event for _, event, stands in run.recorder.journal.history() if stands):
            match event:
                case ev.FrameOpened(kind="review"):
                    reviewers.add(event.frame)
                    self.reviewer = event.frame
                case ev.FrameOpened() if event.parent in reviewers:
                    reviewers.add(event.frame)
                    continue
                case ev.Judged():
                    self.judged.append(event)
                case _ if event.frame in reviewers:
                    continue
                case ev.Replied():
                    self.claim, self.reviewer = event.step, None
                case ev.CallStarted():
                    started[event.call] = event
                case ev.CallFinished() if event.call in started:
                    self.calls.append(RecordedCall(started[event.call], event))
                case ev.Told(message=str(message)):
                    self.messages[message] = event.text
                    self.judged = [j for j in self.judged if j.layer != "requirements"]
                case ev.RunEnded() if event.outcome.status in ("completed", "partial"):
                    self.judged = []
            self.events.append(event)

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

    @cached_property
    def touched(self) -> set[str]:
        """The paths that any call but the check has changed."""
        results = (call.result for call in self.calls if call.result.name != CHECK_CALL)
        return {change.path for result in results for change in result.changes}

    def content(self, state: FileState | None) -> bytes | None:
        return self.run.services.get(Snapshots).content(state, MAX_FILE_BYTES)

    def text(self, state: FileState | None) -> str:
        decoded = decode(self.content(state) or b"")
        return "" if decoded.binary else decoded.text
