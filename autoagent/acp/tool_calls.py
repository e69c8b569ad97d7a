"""A command's call as an editor shows it: asked for, under way, and finished."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from acp import schema

from autoagent.acp import diffs
from autoagent.acp.markdown import fenced, literal
from autoagent.core.commands import Effect
from autoagent.core.events import CHECK_CALL, CallFinished, CallStarted
from autoagent.core.secrets import in_texts
from autoagent.core.text import clip_middle, one_line
from autoagent.engine.policy import Approval
from autoagent.snapshots.store import Snapshots
from autoagent.ui.plain import printable
from autoagent.ui.terminal import call_text

CallUpdate = schema.ToolCallStart | schema.ToolCallProgress

MAX_RESULT_CHARACTERS = 20_000
# Each command's kind and title. Any other is known by its name and its effect.
_KNOWN: dict[str, tuple[schema.ToolKind, str]] = {
    "read_file": ("read", "Read {file}"),
    "write_to_file": ("edit", "Write {file}"),
    "append_to_file": ("edit", "Append to {file}"),
    "edit_file": ("edit", "Edit {file}"),
    "set_cells": ("edit", "Set cells in {file}"),
    "edit_table": ("edit", "{sql}"),
    "delete_file": ("delete", "Delete {file}"),
    "query_table": ("search", "{sql}"),
    "execute_shell": ("execute", "{command_line}"),
    CHECK_CALL: ("execute", "Check: {command_line}"),
    "execute_python_code": ("execute", "Python: {code}"),
    "execute_python_file": ("execute", "Run {file}"),
    "browse_website": ("fetch", "Open {url}"),
    "download_file": ("fetch", "Download {url}"),
    "clone_repository": ("fetch", "Clone {repository_url}"),
    "ask_user": ("think", "{question}"),
    "task_complete": ("think", "The answer was not accepted"),
    **dict.fromkeys(("search_files", "search_functions", "google", "recall"), ("search", "")),
    **dict.fromkeys(("start_agent", "message_agent", "remember"), ("think", "")),
}
_BY_EFFECT: dict[Effect | None, schema.ToolKind] = {
    Effect.READ: "read",
    Effect.WRITE: "edit",
    Effect.EXECUTE: "execute",
    Effect.WEB: "fetch",
}
_COMPARED = 200


@dataclass
class _Call:
    id: str
    name: str
    args: Mapping[str, Any]
    who: str = ""
    effect: Effect | None = None
    is_shown: bool = False


class ToolCalls:
    def __init__(self, snapshots: Snapshots, mask: Callable[[str], str]) -> None:
        self._snapshots, self._mask = snapshots, mask
        self._asked: list[_Call] = []
        """The gate asks before it gives a call its number."""
        self._open: dict[int, _Call] = {}

    def asked(self, approval: Approval) -> schema.ToolCallStart:
        """It holds all that the user says yes to, uncut."""
        call = _Call(uuid4().hex, approval.name, approval.args, effect=approval.effect)
        self._asked.append(call)
        content = [diffs.as_content(literal(approval.warning))] if approval.warning else []
        content += diffs.proposed(approval.diff, self._snapshots.root) if approval.diff else []
        if not (approval.diff and approval.effect is Effect.WRITE):  # Code does more than a diff.
            content += [diffs.as_content(_argument(*each)) for each in approval.args.items()]
        return self._start(call, "pending", content)

    def question(self, question: str, default: str) -> schema.ToolCallStart:
        """For an editor that has no forms, and so is asked as for an approval."""
        asking = (call for call in reversed(self._open.values()) if call.name == "ask_user")
        call = next(asking, None) or _Call(uuid4().hex, "ask_user", {"question": question})
        said = f"{literal(question)}\n\nIts default: {literal(default)}"
        return self._start(call, "pending", [diffs.as_content(said)])

    def started(self, event: CallStarted, who: str, *, is_minor: bool) -> list[CallUpdate]:
        """A minor call is shown only if it was asked about, or changes files."""
        if call := next((call for call in self._asked if _is_same(call, event)), None):
            self._asked.remove(call)
            self._open[event.call] = call
            return [schema.ToolCallProgress(tool_call_id=call.id, status="in_progress")]
        effect = Effect.EXECUTE if event.executes else Effect.WRITE if event.tracked else None
        call = self._open[event.call] = _Call(uuid4().hex, event.name, event.args, who, effect)
        return [] if is_minor else [self._start(call, "in_progress")]

    def finished(self, event: CallFinished, *, must_show: bool = False) -> list[CallUpdate]:
        call = self._open.pop(event.call, None) or _Call(uuid4().hex, event.name, {})
        if not (call.is_shown or must_show or event.changes):
            return []
        start: list[CallUpdate] = [] if call.is_shown else [self._start(call, "in_progress")]
        content = diffs.recorded(event.changes, self._snapshots, self._mask)
        if event.text and not (content and event.status == "ok" and call.effect is Effect.WRITE):
            content.insert(0, _result(event.text))
        changed = [c.path for c in diffs.files_among(event.changes) if c.after][: diffs.MAX_FILES]
        places = [diffs.path_in(self._snapshots.root, path) for path in changed]
        end = schema.ToolCallProgress(
            tool_call_id=call.id,
            status="completed" if event.status == "ok" else "failed",
            content=[*content],
            locations=[schema.ToolCallLocation(path=path) for path in places] or None,
        )
        return [*start, end]

    def left_open(self) -> list[CallUpdate]:
        """At a turn's end, so that none spins for ever. One that goes on later is shown anew."""
        shown = [call for call in (*self._asked, *self._open.values()) if call.is_shown]
        said = [diffs.as_content("It was interrupted.")]
        ends: list[CallUpdate] = [
            schema.ToolCallProgress(tool_call_id=call.id, status="failed", content=[*said])
            for call in shown
        ]
        self._asked.clear()
        for call in shown:
            call.id, call.is_shown = uuid4().hex, False
        return ends

    def _start(
        self, call: _Call, status: schema.ToolCallStatus, content: list[diffs.Content] | None = None
    ) -> schema.ToolCallStart:
        call.is_shown = True
        kind, form = _KNOWN.get(call.name, (_BY_EFFECT.get(call.effect, "other"), ""))
        try:
            title = one_line(form.format_map(call.args), 120)
        except KeyError:
            title = ""
        title = title or call_text(call.name, call.args)
        return schema.ToolCallStart(
            tool_call_id=call.id,
            title=printable(f"{call.who}: {title}" if call.who else title),
            kind=kind,
            status=status,
            content=[*content] if content else None,
            locations=self._locations(call.args),
            raw_input=in_texts(dict(call.args), printable),
        )

    def _locations(self, args: Mapping[str, Any]) -> list[schema.ToolCallLocation] | None:
        """An editor that follows the agent opens these, so none lies outside the workspace."""
        root, file, line = self._snapshots.root, args.get("file"), args.get("start_line")
        if not isinstance(file, str) or "*" in file:
            return None
        if not (path := os.path.normpath(root / file)).startswith(os.path.join(root, "")):
            return None
        line = line if isinstance(line, int) and 0 < line < 2**31 else None
        return [schema.ToolCallLocation(path=printable(path), line=line)]


def _is_same(call: _Call, event: CallStarted) -> bool:
    """The journal keeps only the ends of a long argument."""

    def starts(args: Mapping[str, Any]) -> dict[str, str]:
        return {name: text[:_COMPARED] for name, text in args.items() if isinstance(text, str)}

    return call.name == event.name and starts(call.args) == starts(event.args)


def _argument(name: str, value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return f"{literal(name)}:\n{fenced(text)}"


def _result(text: str) -> diffs.Content:
    return diffs.as_content(fenced(clip_middle(text, MAX_RESULT_CHARACTERS)))
