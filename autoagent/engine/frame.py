"""A frame at work: its folded state, with the run that it works in."""

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property

from autoagent.core.commands import Command, Effect
from autoagent.core.errors import CommandError
from autoagent.core.events import ROOT, FrameEnded, FrameOpened, NoteKind, Told
from autoagent.core.model import Model, Tool
from autoagent.core.profile import PastCall, Persona, Profile, Situation
from autoagent.core.records import Outcome, ToolCall
from autoagent.core.settings import Option
from autoagent.engine.hooks import Hook, Scene
from autoagent.engine.lean import lean
from autoagent.engine.run import Run
from autoagent.workplace.place import Workplace

MAX_DEPTH = 5
MORE_ROOM = ("Raise ", Option("context_tokens"), ", or pass long text with ", Option("files"))
_MOST_REPLY_TOKENS = 8_000
_MOST_RESULT_TOKENS = 6_000
_LEAST_RESULT_TOKENS = 100
# Of the room that the fixed part leaves: with its reply, it must outlast a compaction.
_RESULT_SHARE, _RESULTS_SHARE = 0.35, 0.45
_TASK_SHARE = 0.3
# The server's count of the newest step is known only afterwards.
_FILL = 0.98

Work = Callable[["Frame"], Outcome]
"""The loop. It is passed down to commands, as they start child frames that run it again."""


class Frame:
    def __init__(
        self, run: Run, frame_id: int, workplace: Workplace | None = None, hook: Hook | None = None
    ) -> None:
        self.run = run
        self.id = frame_id
        self.state = run.state.frames[frame_id]
        self.opened = self.state.opened
        self.workplace = workplace or run.workplace
        self.hooks = [*run.hooks, *([hook] if hook else [])]
        self.tracked = False
        """It works inside a call that snapshots already surround."""
        self.warnings: list[str] = []
        """Of the commands that the present step's code has called."""
        self.ending: Outcome | None = None
        """Takes effect with the result of the current step."""
        self.asked: dict[int, Sequence[ToolCall]] = {}
        """The newest step's calls, as the model made them."""
        self._tools: dict[int, tuple[Sequence[Tool], int]] = {}
        self.closing = ExitStack()
        self.is_briefed = False
        """Its preamble is known to suit its model, though models have changed."""
        key = run.serving(self.opened.model)
        if self.state.pending and run.fallbacks:  # A call runs under the profile that it came from.
            key = run.chain(self.opened.model).get(self.state.pending.model, key)
        self._key, self.model, self.profile = key, run.model(key), self._profile_for(key)

    def use(self, key: str | None) -> bool:
        """Go on with another model. Returns whether it is one."""
        if key == self._key:
            return False
        self._key, self.model, self.profile = key, self.run.model(key), self._profile_for(key)
        self._tools = {}
        vars(self).pop("_fixed_size", None)
        return True

    def _profile_for(self, key: str | None) -> Profile:
        return lean(self.run.profile(key)) if self.opened.file else self.run.profile(key)

    def child(self, frame_id: int, hook: Hook | None = None) -> "Frame":
        """It works where this frame does."""
        child = Frame(self.run, frame_id, self.workplace, hook)
        child.tracked = self.tracked
        return child

    @property
    def scene(self) -> Scene:
        return Scene(self.profile, self.situation, self.workplace)

    @property
    def is_on_fallback(self) -> bool:
        return self._key != self.opened.model

    @property
    def max_reply_tokens(self) -> int | None:
        """The user's limit was chosen for the first model, and may fill a fallback's window."""
        limit = self.run.settings.max_reply_tokens
        if limit and self.is_on_fallback:
            return min(limit, self.context_tokens // 4)
        return limit

    @cached_property
    def listed(self) -> list[Command]:
        """Its commands as the prompt has them, though an MCP server's may have changed since."""
        return offered(self.run, self.opened.commands)

    @property
    def commands(self) -> list[Command]:
        registry, names = self.run.registry, self.opened.commands
        return offered(self.run, names, registry.current()) if registry.servers else self.listed

    @property
    def situation(self) -> Situation:
        task, history = self.state.task, self.state.history
        found = _situation(
            self.opened, self.model, self.commands, task, history, self.context_tokens
        )
        return replace(found, way=self.run.way) if self.run.way and found.is_root else found

    @property
    def tools(self) -> Sequence[Tool]:
        return self._declared()[0]

    @property
    def tools_size(self) -> int:
        return self._declared()[1]

    def _declared(self) -> tuple[Sequence[Tool], int]:
        if self.model.format != "tools":
            return (), 0
        if (context := self.context_tokens) not in self._tools:  # A smaller window holds fewer.
            tools = self.profile.tools(replace(self.situation, commands=self.listed))
            text = json.dumps([tool._asdict() for tool in tools], ensure_ascii=False)
            self._tools[context] = tools, self.run.tokens.count(text)
        return self._tools[context]

    @property
    def context_tokens(self) -> int:
        model = self.model
        return min(model.context_tokens, self.run.state.window_limits.get(model.name, 2**31))

    @property
    def budget(self) -> int:
        """The most that the window may hold, in our tokens, beside the tools and the reply."""
        context = self.context_tokens
        reply = self.max_reply_tokens or min(context // 5, _MOST_REPLY_TOKENS)
        correction = self.run.corrections.get(self.model.name, 1.0)
        room = (context - reply) * (_FILL if self.state.window.turns else 1)
        return int(room / correction) - self.tools_size

    @property
    def result_tokens(self) -> int:
        """Whoever sets the window wants all of it used. Otherwise a result is kept cheap."""
        room = self.result_room
        return room if self.run.settings.context_tokens else min(room, _MOST_RESULT_TOKENS)

    @property
    def result_room(self) -> int:
        """The most that the window has room for in the next result."""
        room, state = self.budget - self._fixed_size, self.state
        share = room * _RESULT_SHARE
        if state.pending and (calls := len(state.pending.calls)) > 1:
            # The calls of a reply share the room, and what one leaves goes to the next.
            used = sum(self.run.tokens.count(r.text) for r in state.answered)
            share = min(share, (room * _RESULTS_SHARE - used) / (calls - len(state.answered)))
        return min(self.context_tokens // 8, max(int(share), _LEAST_RESULT_TOKENS))

    @cached_property
    def _fixed_size(self) -> int:
        return self.state.window.fixed_size(self.run.tokens)

    @property
    def task_tokens(self) -> int:
        """The most that a task or message to a child may take."""
        return int(self.context_tokens * _TASK_SHARE)

    def refusal(self, command: Command) -> str | None:
        if refusal := self.run.policy.refusal(command):
            return refusal.reason
        if all(command.name != own.name for own in self.commands):
            return "It is not among your commands."
        if self.opened.read_only and command.effects & {Effect.WRITE, Effect.PUBLISH}:
            return "You work beside others and may change nothing. Put the content in your answer."
        return None

    def tell(self, kind: NoteKind, text: str) -> None:
        self.run.recorder.record(Told(frame=self.id, kind=kind, text=text))

    def end(self, outcome: Outcome) -> None:
        self.run.recorder.record(FrameEnded(frame=self.id, outcome=outcome))


def _situation(
    opened: FrameOpened,
    model: Model,
    commands: Sequence[Command],
    task: str,
    history: Sequence[PastCall],
    window: int,
) -> Situation:
    is_root = opened.kind == "root"
    return Situation(
        task, commands, history, opened.read_only, window, model.format, model.name, is_root
    )


def offered(run: Run, names: Sequence[str] | None, among: Sequence[Command] = ()) -> list[Command]:
    """The run's usable commands, or those of them that are named or essential."""
    return [
        command
        for command in among or run.registry
        if (names is None or command.essential or command.name in names)
        and not run.policy.refusal(command)
    ]


def open_frame(run: Run, opened: FrameOpened, task: Told, persona: Persona | None) -> int:
    """Record a new frame with its first task; its number and profile are filled in here.

    Without a persona, `task.text` is what it reads, after its own preamble or its parent's window.
    """
    if opened.depth > MAX_DEPTH:
        raise CommandError(f"Agents nest at most {MAX_DEPTH} deep. Do this task yourself.")
    profile = run.profile(key := run.serving(opened.model))
    preamble = opened.preamble
    if persona:
        commands, model = offered(run, opened.commands), run.model(key)
        asked = task.task or task.text
        situation = _situation(opened, model, commands, asked, (), model.context_tokens)
        preamble = tuple(profile.preamble(persona, situation))
        text, seen = profile.opening(persona, situation, task.text)
        task = task.model_copy(update={"text": text, "versions": dict(seen)})
    with run.recorder.lock:
        number = ROOT if opened.kind == "root" else run.state.last_frame + 1
        run.briefed.add(number)
        run.recorder.record(
            opened.model_copy(
                update={"frame": number, "profile": profile.name, "preamble": preamble}
            ),
            task.model_copy(update={"frame": number}),
        )
    return number
