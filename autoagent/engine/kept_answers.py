"""The answers of finished `agent.map` subtasks, and what each rests on: a fold over events."""

from collections.abc import Callable
from dataclasses import dataclass, field

from autoagent.core import events as ev
from autoagent.core.records import Outcome

_LEARNS_NOTHING = frozenset({"task_complete", "do_nothing", "read_result", "search_functions"})


@dataclass
class Cell:
    """A call whose code ran a map."""

    stamp: str = ""
    """Of the workspace, when its latest map began."""
    made: frozenset[str] = frozenset()
    """The files that it created, such as the table of its answers."""
    succeeded: bool = False


@dataclass
class Answer:
    opened: ev.FrameOpened
    cell: Cell
    stamp: str
    read: dict[str, str | None] = field(default_factory=dict)
    """The digests of the files that it read itself."""
    looked_around: bool = False
    """It ran code or searched, so any file may bear on it."""
    outcome: Outcome | None = None


class KeptAnswers:
    def __init__(self) -> None:
        self.by_key: dict[str, Answer] = {}
        self.made: set[str] = set()
        """What all the cells with a map have created."""
        self._cells: dict[int, Cell] = {}
        self._at_work: dict[int, Answer] = {}
        """By frame."""
        self._rereads: set[int] = set()
        """The calls that read more of a subtask's own file, which its key covers."""

    def apply(self, event: ev.Event) -> None:
        answer = self._at_work.get(event.frame)
        match event:
            case ev.MapStarted():
                self._cells.setdefault(event.call, Cell()).stamp = event.stamp
            case ev.FrameOpened(call=int(call)) if event.key and call in self._cells:
                self._at_work[event.frame] = Answer(event, cell := self._cells[call], cell.stamp)
            case ev.CallStarted(name="read_file") if answer:
                if event.args.get("file") == answer.opened.file:
                    self._rereads.add(event.call)
            case ev.CallFinished():
                if answer:
                    self._note(answer, event)
                self._finish(event)
            case ev.FrameEnded() if answer:
                del self._at_work[event.frame]
                if event.outcome.status == "completed":
                    answer.outcome = event.outcome
                    self.by_key[answer.opened.key] = answer
            case ev.Told() if event.message or event.by_user:
                # Those with no file of their own would now see what the user said.
                self._drop(lambda each: not each.opened.file)

    def _note(self, answer: Answer, call: ev.CallFinished) -> None:
        if call.call in self._rereads:
            self._rereads.remove(call.call)
        elif call.name == "read_file" and call.versions:
            answer.read = {path: v.digest for path, v in call.versions.items()} | answer.read
        elif call.name not in _LEARNS_NOTHING:
            answer.looked_around = True

    def _finish(self, call: ev.CallFinished) -> None:
        if cell := self._cells.pop(call.call, None):
            cell.made = frozenset(change.path for change in call.changes if not change.before)
            self.made |= cell.made
            cell.succeeded = call.status == "ok"
        elif not call.from_code:
            # The caller has moved on, so "the text above" may now mean another text.
            self._drop(
                lambda each: (
                    each.opened.parent == call.frame
                    and (each.cell.succeeded or bool(call.changes))
                    and not (each.opened.file or each.read)
                )
            )

    def _drop(self, is_stale: Callable[[Answer], bool]) -> None:
        self.by_key = {key: each for key, each in self.by_key.items() if not is_stale(each)}
