"""A conversation's turns, as its journal has them."""

from dataclasses import dataclass, field
from pathlib import Path

from autoagent.core import events as ev
from autoagent.core.records import FileChange
from autoagent.journal.store import Journal


@dataclass
class StoredTurn:
    since: int
    to_step: int
    """The last step before it."""
    has_steps: bool = False
    ran_python: bool = False
    changes: list[FileChange] = field(default_factory=list)


def standing_turns(folder: Path) -> list[StoredTurn]:
    turns: list[StoredTurn] = []
    start = step = 0
    with Journal(folder) as journal:
        for position, event, stands in journal.history():
            match event if stands else None:
                case ev.RunStarted():
                    start = position
                case ev.Told(kind="task", task=str()) | ev.Replied() if start:
                    turns.append(StoredTurn(start, step))
                    start = 0
                case ev.CallStarted(name="execute_python_code") if turns:
                    turns[-1].ran_python = True
                case ev.CallFinished(changes=changes) if turns:
                    turns[-1].changes += changes
            if stands and isinstance(event, ev.Replied):
                step, turns[-1].has_steps = event.step, True
    return turns
