"""Child frames that a command opens: self-calls and sub-agents."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from autoagent.core.call import Subtask
from autoagent.core.commands import Output
from autoagent.core.errors import CommandError, did_you_mean
from autoagent.core.events import CallStatus, FrameDeleted, FrameKind, FrameOpened, Told
from autoagent.core.profile import Persona
from autoagent.core.prompts import render
from autoagent.core.records import Outcome
from autoagent.core.text import one_line
from autoagent.engine.frame import Frame, Work, open_frame
from autoagent.engine.hooks import Judge
from autoagent.engine.state import FrameState

MAX_AGENTS = 10
_SIBLINGS_SHOWN = 2

Show = Callable[[Work, Frame, int, str, Mapping[str, Any]], tuple[CallStatus, Output, int]]
"""The gate, for a call whose result a subtask is to start with."""


def run_child(work: Work, parent: Frame, call: int, task: Subtask) -> Outcome:
    check_size(parent, task.text)
    tokens, share = parent.run.tokens, parent.result_tokens // _SIBLINGS_SHOWN
    siblings = [
        (one_line(text, 120), tokens.clip(outcome.reason, share))
        for text, outcome in parent.run.state.calls[call].answers[-_SIBLINGS_SHOWN:]
        if outcome.status == "completed"
    ]
    opened = child_of(parent, call, "call", one_line(task.text, 60))
    return answer_of(work, open_subtask(parent, opened, told_of(opened, task, siblings), task))


def told_of(opened: FrameOpened, task: Subtask, siblings: Sequence[tuple[str, str]] = ()) -> Told:
    """For a subtask that goes on from its caller's window."""
    text = render(
        "notices.subtask",
        task=task.text,
        schema=task.answer_schema,
        siblings=siblings,
        read_only=opened.read_only,
    )
    return Told(kind="task", text=text, task=task.text, call=opened.call)


def open_subtask(parent: Frame, opened: FrameOpened, told: Told, task: Subtask) -> Frame:
    child = open_frame(parent.run, opened, told, None)
    return parent.child(child, Judge(task.accept) if task.accept else None)


def answer_of(work: Work, frame: Frame) -> Outcome:
    try:
        return work(frame)
    except Exception as error:  # It must not take its siblings' answers with it.
        frame.end(outcome := Outcome(status="failed", reason=f"{type(error).__name__}: {error}"))
        return outcome


def child_of(parent: Frame, call: int, kind: FrameKind, name: str) -> FrameOpened:
    """A child starts with its parent's limits, and can only narrow them."""
    return FrameOpened(
        kind=kind,
        name=name,
        parent=parent.id,
        call=call,
        depth=parent.opened.depth + 1,
        model=parent.opened.model,
        commands=parent.opened.commands,
        read_only=parent.opened.read_only or kind == "map",
    )


def check_size(parent: Frame, text: str) -> None:
    if parent.run.tokens.fitting(text, parent.task_tokens) < len(text):
        raise CommandError(
            f"A task may take at most {parent.task_tokens:,} tokens. "
            "Save the long part in a file, and name the file instead."
        )


def agents_of(parent: Frame) -> dict[str, FrameState]:
    frames = list(parent.run.state.frames.values())
    return {
        f.opened.name: f for f in frames if (f.opened.kind, f.opened.parent) == ("agent", parent.id)
    }


def start_agent(
    parent: Frame, call: int, name: str, role: str, task: str, commands: Sequence[str] | None
) -> Frame:
    """Open a sub-agent, ready to work."""
    run = parent.run
    if not run.state.calls[call].children:  # Else this call is being resumed.
        if not name.strip() or name in agents_of(parent):
            raise CommandError(
                f'The name "{name}" is taken or empty. Use message_agent, or another name.'
            )
        if sum(f.opened.kind == "agent" for f in list(run.state.frames.values())) >= MAX_AGENTS:
            raise CommandError(f"A run has at most {MAX_AGENTS} sub-agents. Delete one first.")
        check_size(parent, name + role + task)
        update = {
            "role": role,
            "model": run.settings.fast_model or parent.opened.model,
            "commands": _narrowed(parent, commands),
        }
        opened = child_of(parent, call, "agent", name).model_copy(update=update)
        open_frame(
            run, opened, Told(kind="task", text=task, task=task, call=call), Persona(name, role)
        )
    return _agent_of_call(parent, call)


def _narrowed(parent: Frame, names: Sequence[str] | None) -> tuple[str, ...] | None:
    if names is None:
        return parent.opened.commands
    own = [command.name for command in parent.commands]
    chosen = [(name, parent.run.registry.find(name)) for name in names]
    for name, command in chosen:
        if command is None or command.name not in own:
            raise CommandError(f'You have no command "{name}" to pass on.{did_you_mean(name, own)}')
    return tuple(command.name for _, command in chosen if command)


def message_agent(parent: Frame, call: int, name: str, message: str) -> Frame:
    if not parent.run.state.calls[call].children:
        check_size(parent, message)
        text = render("notices.message_from_parent", text=message)
        told = Told(frame=_agent(parent, name).id, kind="task", text=text, task=message, call=call)
        parent.run.recorder.record(told)
    return _agent_of_call(parent, call)


def delete_agent(parent: Frame, name: str) -> None:
    parent.run.recorder.record(FrameDeleted(frame=_agent(parent, name).id))


def _agent(parent: Frame, name: str) -> FrameState:
    agents = agents_of(parent)
    if name not in agents:
        hint = did_you_mean(name, agents, 0) or " Start one with start_agent."
        raise CommandError(f'You have no sub-agent "{name}".{hint}')
    return agents[name]


def _agent_of_call(parent: Frame, call: int) -> Frame:
    [agent] = parent.run.state.calls[call].children
    return parent.child(agent)
