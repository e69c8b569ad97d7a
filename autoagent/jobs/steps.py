"""The steps of a stored run, as far as a script can be made of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from autoagent.core import events as ev
from autoagent.core.commands import Command
from autoagent.core.records import FileChange
from autoagent.journal.store import Journal

PYTHON = "execute_python_code"
EXECUTING = (PYTHON, "execute_python_file", "execute_shell")
_REPEATABLE = {*EXECUTING, "read_file", "search_files", "query_table", "edit_table", "set_cells"}
_REPEATABLE |= {"write_to_file", "append_to_file", "edit_file", "delete_file"}
_REPEATABLE |= {"browse_website", "google", "download_file", "clone_repository"}
# These leave nothing that a replay would miss.
_LEFT_OUT = {"task_complete", "do_nothing", "search_functions", "read_result", "ask_user"}
_LEFT_OUT |= {"remember", "recall", "list_agents", "install_package", "put_back_protected"}


@dataclass
class Step:
    name: str
    args: Mapping[str, Any]
    is_ok: bool = True
    output: str = ""
    changes: Sequence[FileChange] = ()
    inner: list[ev.CallStarted] = field(default_factory=list)
    """The commands that its code called."""


@dataclass
class Work:
    steps: list[Step] = field(default_factory=list)
    seen: set[str] = field(default_factory=set)
    """The files that commands showed."""
    said: list[str] = field(default_factory=list)
    """What the user asked for after the start."""
    obstacle: str = ""
    """Why no script can stand for it, if none can."""


def work_in(journal: Journal, commands: Mapping[str, Command]) -> Work:
    work, task = Work(), ""
    replied: ev.Replied | None = None
    inner: list[ev.CallStarted] = []
    reviewers: set[int | None] = set()
    for position, event, stands in journal.history():
        match event if stands else None:
            case ev.FrameOpened(kind=kind, parent=p) if kind == "review" or p in reviewers:
                reviewers.add(event.frame)
            case _ if event.frame in reviewers:
                pass
            case ev.FrameOpened(kind=kind) if kind != "root":
                work.obstacle = (
                    work.obstacle or "it handed work to other agents, which need a model"
                )
            case ev.FilesUndone():
                work.obstacle = "some of its changes were undone"
            case ev.Told(kind="task", frame=ev.ROOT, task=str(text)):
                work.said += [text.removeprefix(f"{task}\n")] if task else []
                task = text
            case ev.Replied(frame=ev.ROOT) as found:
                replied, inner = found, []
            case ev.CallStarted(from_code=True) as started:
                inner.append(started)
            case ev.CallFinished(frame=ev.ROOT) as result if result.name != ev.CHECK_CALL:
                work.seen.update(() if result.from_code else result.seen)
                if result.name in _LEFT_OUT or (result.status != "ok" and result.from_code):
                    continue
                if result.name not in _REPEATABLE and result.status == "ok":
                    work.obstacle = (
                        work.obstacle or f"it used {result.name}, which no script repeats"
                    )
                elif replied and not result.from_code and result.status in ("ok", "error"):
                    args = replied.calls[result.index].args
                    args = commands[result.name].spell(args) if result.status == "ok" else args
                    output = "" if result.silent else journal.whole_at(position) or result.text
                    is_ok = result.status == "ok"
                    work.steps.append(Step(result.name, args, is_ok, output, result.changes, inner))
                    inner = []
    return work
