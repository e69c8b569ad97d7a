"""A fold from events to a tree: steps hold calls, and calls hold the frames that they opened."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import ClassVar

from autoagent.core import events as ev
from autoagent.core.records import ToolCall

MAX_ENTRIES = 10_000
MAX_CODE_CALLS = 50
_ROLES = {
    "call": "Self-call",
    "map": "Parallel self-call",
    "agent": "Sub-agent",
    "member": "Member",
}
_TOLD = {"task": "Follow-up", "feedback": "Your feedback", "loop": "Warning", "cap": "Warning"}


@dataclass(kw_only=True)
class Entry:
    kind: ClassVar[str]

    undone: bool
    attempt: int = 0
    inner: list["Entry"] = field(default_factory=list)

    def walk(self) -> list["Entry"]:
        return [self, *(entry for child in self.inner for entry in child.walk())]


@dataclass(kw_only=True)
class Action(Entry):
    """A call of the model's, an unusable reply, or a call that code made."""

    kind = "action"

    replied: ev.Replied | None = None
    """Only the first call of a reply has it."""
    step: int | None = None
    """`None` for a call by code."""
    asked: ToolCall | None = None
    started: ev.CallStarted | None = None
    finished: ev.CallFinished | None = None
    code_calls: int = 0

    @property
    def name(self) -> str:
        if self.started:
            return self.started.name
        return self.asked.name if self.asked else ""

    @property
    def args(self) -> dict[str, object]:
        # The call's own record has long arguments shortened.
        if self.asked:
            return self.asked.args
        return self.started.args if self.started else {}

    @property
    def status(self) -> str:
        if self.replied and not self.replied.decision:
            return "unusable"
        return self.finished.status if self.finished else "unfinished"


@dataclass(kw_only=True)
class ChildWork(Entry):
    """A child frame's work on one task."""

    kind = "turn"

    opened: ev.FrameOpened
    task: str
    ended: ev.FrameEnded | None = None

    @property
    def label(self) -> str:
        named = self.opened.kind in ("agent", "member")
        return _ROLES[self.opened.kind] + f" {self.opened.name}" * named


@dataclass(kw_only=True)
class Post(Entry):
    kind = "post"

    posted: ev.Posted
    number: int


@dataclass(kw_only=True)
class Note(Entry):
    kind = "note"

    label: str
    text: str


class Timeline:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.board: list[Post] = []
        self.size = self._attempt = 0
        self.is_cut = False
        self._frames: dict[int, ev.FrameOpened] = {}
        self._steps: dict[int, list[Action]] = {}
        self._at_work: dict[int, Action] = {}
        """By step."""
        self._calls: dict[int, Action] = {}
        self._turns: dict[int, list[ChildWork]] = {}

    @property
    def steps(self) -> Collection[int]:
        return self._steps.keys()

    def apply(self, event: ev.Event, stands: bool) -> None:
        undone, self._attempt = not stands, event.in_attempt
        match event:
            case ev.FrameOpened():
                self._frames[event.frame] = event
            case ev.CallStarted(from_code=False) if event.step in self._steps:
                action = self._steps[event.step][event.index]
                self._calls[event.call] = self._at_work[event.step] = action
                action.started = event
            case ev.CallFinished() if event.call in self._calls:
                self._calls[event.call].finished = event
            case ev.FrameEnded() if turn := self._turn(event.frame, undone):
                turn.ended = event
            case _ if self.size >= MAX_ENTRIES:
                self.is_cut = True
            case ev.Replied():
                actions = self._steps[event.step] = [
                    Action(undone=undone, step=event.step, asked=c) for c in event.calls or [None]
                ]
                actions[0].replied = event
                for action in actions:
                    self._add(action, event.frame)
            case ev.CallStarted() if step := self._at_work.get(event.step):
                step.code_calls += 1
                if step.code_calls <= MAX_CODE_CALLS:
                    self._calls[event.call] = Action(undone=undone, started=event)
                    self._add(self._calls[event.call], event.frame, step)
            case ev.Told(kind="task", task=str(task)) if event.frame != ev.ROOT:
                turn = ChildWork(undone=undone, opened=self._frames[event.frame], task=task)
                caller = self._calls.get(event.call or 0)
                self._add(turn, turn.opened.parent or ev.ROOT, caller)
                self._turns.setdefault(event.frame, []).append(turn)
            case ev.Posted():
                self.board.append(Post(undone=undone, posted=event, number=len(self.board) + 1))
                self._add(self.board[-1], ev.ROOT)
            case _ if said := self._note(event):
                self._add(Note(undone=undone, label=said[0], text=said[1]), event.frame)

    def _turn(self, frame: int, undone: bool) -> ChildWork | None:
        """Work that stands goes on in the last turn that does."""
        return next((t for t in reversed(self._turns.get(frame, ())) if undone >= t.undone), None)

    def _add(self, entry: Entry, frame: int, holder: Entry | None = None) -> None:
        holder = holder or self._turn(frame, entry.undone)
        (holder.inner if holder else self.entries).append(entry)
        entry.attempt = self._attempt
        self.size += 1

    def _note(self, event: ev.Event) -> tuple[str, str] | None:
        match event:
            case ev.Told() if event.kind in _TOLD and self._steps:
                return _TOLD[event.kind], event.task or event.text
            case ev.Notice():
                return "Notice", event.text
            case ev.HostRequested():
                return (
                    "Network",
                    f"Code {'reached' if event.allowed else 'was refused'} {event.host}",
                )
            case ev.Compacted():
                return "Memory", "The window was full, so older steps were shortened."
            case ev.RunStarted(resumed=True):
                return "Resumed", f"with {event.model}"
            case ev.RunEnded() if event.outcome.status != "completed":
                return event.outcome.status.replace("_", " ").capitalize(), event.outcome.reason
            case ev.Redone():
                return "Put back", f"Attempt {event.attempt}, as no two agreed."
            case ev.Picked():
                return "Kept", f"Attempt {event.number}." if event.number else "No attempt."
            case ev.FilesUndone():
                return "Taken back", event.names
            case ev.Undone():
                return (
                    "Undo",
                    f"Back to {f'step {event.to_step}' if event.to_step else 'the start'}.",
                )
        return None
