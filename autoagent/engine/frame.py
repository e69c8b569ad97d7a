"""A frame at work: its folded state, with the run that it works in."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property

from autoagent.core.commands import Command, Effect
from autoagent.core.errors import CommandError
from autoagent.core.events import FrameEnded, FrameOpened, NoteKind, Told
from autoagent.core.model import Model
from autoagent.core.profile import Persona, Situation
from autoagent.core.records import Decision, Outcome
from autoagent.core.settings import Option
from autoagent.engine.run import Run

MAX_DEPTH = 5
MORE_ROOM = ("Raise ", Option("context_tokens"), ", or pass long text with ", Option("files"))
_MOST_REPLY_TOKENS = 8_000
_MOST_RESULT_TOKENS = 6_000
_LEAST_RESULT_TOKENS = 100
# Of the room that the fixed part leaves: with its reply, it must outlast a compaction.
_RESULT_SHARE = 0.35
_TASK_SHARE = 0.3

Work = Callable[["Frame"], Outcome]
"""The loop. It is passed down to commands, as they start child frames that run it again."""

Accept = Callable[[str], None]
"""Sees a frame's final answer; raises `CommandError` to send it back."""


class Frame:
    def __init__(
        self, run: Run, frame_id: int, *, accept: Accept | None = None, tracked: bool = False
    ) -> None:
        self.run = run
        self.id = frame_id
        self.state = run.state.frames[frame_id]
        self.opened = self.state.opened
        self.accept = accept
        self.tracked = tracked
        """It works inside a call that snapshots already surround."""
        self.ending: Outcome | None = None
        """Takes effect with the result of the current step."""
        self.asked: dict[int, Decision] = {}
        """The newest step's decision, as the model made it."""
        self.closing = ExitStack()
        self.profile = run.profile(self.opened.model)

    @cached_property
    def model(self) -> Model:
        return self.run.model(self.opened.model)

    @cached_property
    def commands(self) -> list[Command]:
        return offered(self.run, self.opened.commands)

    @property
    def situation(self) -> Situation:
        state, context = self.state, self.context_tokens
        return Situation(state.task, self.commands, state.history, self.opened.read_only, context)

    @property
    def context_tokens(self) -> int:
        model = self.model
        return min(model.context_tokens, self.run.state.window_limits.get(model.name, 2**31))

    @property
    def budget(self) -> int:
        """The most that a request may hold, in our tokens, leaving room for the reply."""
        context = self.context_tokens
        reply = self.run.settings.max_reply_tokens or min(context // 5, _MOST_REPLY_TOKENS)
        return int((context - reply) / self.run.corrections.get(self.model.name, 1.0))

    @property
    def result_tokens(self) -> int:
        share = max(int((self.budget - self._fixed_size) * _RESULT_SHARE), _LEAST_RESULT_TOKENS)
        return min(self.context_tokens // 8, share, _MOST_RESULT_TOKENS)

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
        if command not in self.commands:
            return "It is not among your commands."
        if self.opened.read_only and command.effects & {Effect.WRITE, Effect.PUBLISH}:
            return "You work beside others and may change nothing. Put the content in your answer."
        return None

    def tell(self, kind: NoteKind, text: str) -> None:
        self.run.recorder.record(Told(frame=self.id, kind=kind, text=text))

    def end(self, outcome: Outcome) -> None:
        self.run.recorder.record(FrameEnded(frame=self.id, outcome=outcome))


def offered(run: Run, names: Sequence[str] | None) -> list[Command]:
    """The run's usable commands, or those of them that are named or essential."""
    return [
        command
        for command in run.registry
        if (names is None or command.essential or command.name in names)
        and not run.policy.refusal(command)
    ]


def open_frame(run: Run, opened: FrameOpened, task: Told, persona: Persona | None) -> int:
    """Record a new frame with its first task; its number and profile are filled in here.

    Without a persona it goes on from its parent's window, and `task.text` is what it reads.
    """
    if opened.depth > MAX_DEPTH:
        raise CommandError(f"Agents nest at most {MAX_DEPTH} deep. Do this task yourself.")
    profile = run.profile(opened.model)
    preamble: tuple[str, ...] = ()
    if persona:
        commands, context = offered(run, opened.commands), run.model(opened.model).context_tokens
        situation = Situation(task.task or task.text, commands, (), opened.read_only, context)
        preamble = tuple(profile.preamble(persona, situation))
        task = task.model_copy(update={"text": profile.opening(persona, situation, task.text)})
    with run.recorder.lock:
        number = run.state.last_frame + 1
        run.briefed.add(number)
        run.recorder.record(
            opened.model_copy(
                update={"frame": number, "profile": profile.name, "preamble": preamble}
            ),
            task.model_copy(update={"frame": number}),
        )
    return number
