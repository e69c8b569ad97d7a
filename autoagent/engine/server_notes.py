"""Telling a frame what its MCP servers say, and how their tools differ from the prompt's list.

The list itself never changes, so the prompt only grows. A note is given again once it is out of
view, which also covers compaction, undo and resume.
"""

from collections.abc import Sequence

from autoagent.core.commands import Command
from autoagent.core.prompts import render
from autoagent.core.records import INDIRECT_TOOL
from autoagent.core.text import encodable, listed
from autoagent.engine.frame import Frame

_SHARE = 0.08
_MOST_TOKENS = 4_000
_MOST_NAMED = 40


def tell_of_servers(frame: Frame) -> None:
    if not (servers := frame.run.registry.servers):
        return
    for news in servers.refresh(frame.run.checkpoint):
        frame.run.recorder.tell_user(news)
    room = min(int(frame.context_tokens * _SHARE), _MOST_TOKENS)
    in_use = {command.group for command in frame.commands}
    if said := {group: text for group, text in servers.instructions.items() if group in in_use}:
        _tell(frame, "instructions", _instructions(frame, said, room))
    if frame.commands != frame.listed or _in_view(frame, "changes"):
        _tell(frame, "changes", _changes(frame, room))


def _instructions(frame: Frame, said: dict[str, str], room: int) -> str:
    run, shown = frame.run, dict[str, str]()
    # The shortest first, so that what one leaves goes to the others.
    for group in sorted(said, key=lambda group: len(said[group])):
        whole = run.environment.redact(said[group])
        shown[group] = run.tokens.clip(whole, room // (len(said) - len(shown)))
        room -= run.tokens.count(shown[group])
        if shown[group] != whole:
            run.recorder.tell_user(f'The instructions of the MCP server "{group}" were cut to fit.')
    return render("mcp.instructions", servers=shown)


def _changes(frame: Frame, room: int) -> str:
    def names(commands: Sequence[Command]) -> str:
        return listed([command.name for command in commands], _MOST_NAMED) if commands else ""

    first, now = {c.name for c in frame.listed}, {c.name for c in frame.commands}
    different = [command for command in frame.commands if command not in frame.listed]
    entries = []
    for entry in (f"{command.signature}: {command.manual}" for command in different):
        if (size := frame.run.tokens.count(entry)) <= room:
            entries.append(entry)
            room -= size
    has_indirect = any(tool.name == INDIRECT_TOOL for tool in frame.tools)
    return render(
        "mcp.changes",
        gone=names([command for command in frame.listed if command.name not in now]),
        new=names([command for command in different if command.name not in first]),
        altered=names([command for command in different if command.name in first]),
        way=f"with {INDIRECT_TOOL}" if has_indirect else "from code" if frame.tools else None,
        entries=entries,
    )


def _in_view(frame: Frame, subject: str) -> list[str]:
    window, heading = frame.state.window, render(f"mcp.{subject}_heading")
    notes = [*window.early_notes, *(n for t in window.turns if not t.masked for n in t.notes)]
    return [note.text for note in notes if note.kind == "servers" and note.text.startswith(heading)]


def _tell(frame: Frame, subject: str, body: str) -> None:
    text = frame.run.environment.redact(encodable(f"{render(f'mcp.{subject}_heading')}\n{body}"))
    if _in_view(frame, subject)[-1:] != [text]:
        frame.tell("servers", text)
