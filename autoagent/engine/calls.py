"""What a command can do in its run: the engine's side of `Call`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from autoagent.core.call import Call, Subtask
from autoagent.core.commands import Command
from autoagent.core.errors import CommandError
from autoagent.core.events import ROOT, Asked, CallFinished, CallStarted, Spent
from autoagent.core.records import Outcome, Usage, Version
from autoagent.engine import children, thinking
from autoagent.engine.budget import check_caps
from autoagent.engine.frame import Frame, Work

Gate = Callable[[Work, Frame, int, str, Mapping[str, Any]], object]


class FrameCall(Call):
    def __init__(
        self, work: Work, gate: Gate, show: children.Show, frame: Frame, step: int, from_code: bool
    ) -> None:
        self._loop, self._gate, self._show, self.frame = work, gate, show, frame
        self.asked_model = False
        self.id = 0
        """The call's number, once its intent is recorded."""
        self.seen: dict[str, Version] = {}
        self._run = run = frame.run

        self.run_id = run.id
        self.step = step
        self.from_code = from_code
        self.frame_id = frame.id
        self.is_root = frame.id == ROOT
        self.read_only = frame.opened.read_only
        self.result_tokens = frame.result_tokens
        refused = run.state.refused.get(frame.model.name, ())
        self.sees_images = frame.model.sees_images and "images" not in refused
        owner = frame.opened
        while owner.kind == "call" and owner.parent is not None:
            owner = run.state.frames[owner.parent].opened
        self.kernel_scope = owner.frame

    def _work(self, child: Frame) -> Outcome:
        self.asked_model = True
        return self._loop(child)

    def checkpoint(self) -> None:
        self._run.checkpoint()

    def tell_user(self, text: str) -> None:
        self._run.recorder.tell_user(text)

    def mark_seen(self, path: str, version: Version) -> None:
        self.seen[path] = version

    def last_seen(self, path: str) -> Version | None:
        seen = self._run.state.seen
        return seen.get(self._run.environment.redact(path)) or seen.get(path)

    def result_of(self, step: int) -> str:
        known = 0 < step <= self._run.state.steps
        if not known or (text := self._run.recorder.journal.result_of(step)) is None:
            raise CommandError(f"Step {step} has no result. This is step {self.step}.")
        return text

    def fitting(self, text: str, tokens: int) -> int:
        return self._run.tokens.fitting(text, tokens)

    def earlier_calls(self, name: str) -> list[tuple[Mapping[str, Any], bool | None]]:
        journal = self._run.recorder.journal
        statuses = {e.call: e.status for e in journal.find(CallFinished) if e.name == name}
        return [
            (
                e.args,
                None if (status := statuses.get(e.call)) in (None, "unknown") else status == "ok",
            )
            for e in journal.find(CallStarted)
            if e.name == name and e.call != self.id
        ]

    def ask(self, prompt: str) -> str:
        self.asked_model = True
        return thinking.ask(self.frame, prompt)

    def ask_user(self, question: str, default: str) -> str | None:
        run, redact = self._run, self._run.environment.redact
        self.asked_model = True  # Waiting for a person is no poll either.
        answer = run.threads.on_owner(lambda: run.ask_user(redact(question), redact(default)))
        run.recorder.record(
            Asked(
                frame=self.frame_id, question=question, answer=answer or default, assumed=not answer
            )
        )
        return answer or None

    def before_spending(self, expected_usd: float = 0.0) -> None:
        self.checkpoint()
        check_caps(self._run.state, self._run.reserved, expected_usd)

    def spend(
        self, model: str, usage: Usage, cost_usd: float | None, assumed_usd: float = 0.0
    ) -> None:
        self._run.recorder.record(
            Spent(
                frame=self.frame_id,
                model=model,
                usage=usage,
                cost_usd=cost_usd,
                assumed_usd=assumed_usd,
            )
        )

    def commands(self) -> Sequence[Command]:
        return self.frame.commands

    def dispatch(self, name: str, args: Mapping[str, Any]) -> object:
        return self._gate(self._loop, self.frame, self.step, name, args)

    def run_child(self, task: Subtask) -> Outcome:
        return children.run_child(self._work, self.frame, self.id, task)

    def map_children(self, tasks: Sequence[Subtask]) -> list[Outcome]:
        from autoagent.engine.maps import run_map

        return run_map(self._work, self._show, self.frame, self.id, tasks)

    def start_agent(
        self, name: str, role: str, task: str, commands: Sequence[str] | None
    ) -> Outcome:
        return self._work(children.start_agent(self.frame, self.id, name, role, task, commands))

    def message_agent(self, name: str, message: str) -> Outcome:
        return self._work(children.message_agent(self.frame, self.id, name, message))

    def agents(self) -> dict[str, str]:
        return {name: agent.opened.role for name, agent in children.agents_of(self.frame).items()}

    def delete_agent(self, name: str) -> None:
        children.delete_agent(self.frame, name)

    def complete(self, answer: str, unmet: Sequence[str] = ()) -> None:
        # Whoever reads a sub-agent's or a member's answer can weigh what it left undone.
        is_partial = bool(unmet) and self.frame.opened.kind in ("root", "call", "map")
        for hook in self.frame.hooks:
            answer = hook.before_finish(self.frame.scene, answer, is_partial=is_partial)
        told = "\n".join([answer, *(f"Not done: {text}" for text in unmet)])
        if is_partial:
            reason = answer if self.is_root else told
            return self.end(Outcome(status="partial", reason=reason, unmet=tuple(unmet)))
        return self.end(Outcome(status="completed", reason=told, unmet=tuple(unmet)))

    def end(self, outcome: Outcome) -> None:
        self.frame.ending = outcome

    def at_frame_end(self, action: Callable[[], None]) -> None:
        if not (self.is_root and self._run.is_conversation):  # It works on in the next turn.
            self.frame.closing.callback(action)
