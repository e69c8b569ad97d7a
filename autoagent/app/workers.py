"""Who does a run's work: one agent, or a team. The rest of the run need not know which."""

from dataclasses import dataclass
from typing import Protocol

from autoagent.core.errors import UsageError
from autoagent.core.events import ROOT, Event, FrameOpened, Posted, Told
from autoagent.core.profile import Persona
from autoagent.core.prompts import render
from autoagent.core.records import Outcome
from autoagent.engine.frame import MORE_ROOM, Frame, open_frame
from autoagent.engine.hooks import Judge
from autoagent.engine.loop import work
from autoagent.engine.run import Run
from autoagent.engine.teams.board import HINT
from autoagent.engine.teams.controller import Controller
from autoagent.engine.teams.team import USER
from autoagent.proof.acceptance import Acceptance

_GOALS_SHARE = 0.85
# Of the window. Each is a little under what a compaction, or a team's turn, keeps whole.
_MESSAGE_SHARE, _TEAM_MESSAGE_SHARE = 0.3, 0.08


class Workers(Protocol):
    @property
    def can_agree(self) -> bool:
        """Two of its attempts can confirm each other."""

    def begin(self, terms: str, ended: Outcome | None, message: str | None) -> None:
        """At the start, which has `terms`, and at each resume, which may have a `message`."""

    def work(self, proof: Acceptance) -> Outcome: ...

    def start_again(self, lesson: str) -> None:
        """At the start of an attempt that follows a failed one."""

    def on_message(self, text: str) -> list[Event]:
        """What to record, beside telling the frames at work."""

    def message_room(self, context_tokens: int) -> int: ...


def workers_of(run: Run) -> Workers:
    return Team(run) if run.settings.team else Solo(run)


def tell_of_restart(run: Run) -> None:
    if run.is_warm:
        return
    text = render("notices.fresh_kernel", left=run.settings.leave_running)
    for frame in [f for f in run.state.frames.values() if f.ran_code]:
        run.recorder.record(Told(frame=frame.id, kind="restart", text=text))


@dataclass(frozen=True)
class Solo:
    run: Run
    can_agree = True

    def begin(self, terms: str, ended: Outcome | None, message: str | None) -> None:
        if ROOT in self.run.state.frames:
            return self._wake(ended, message)
        self._open()
        if terms:
            self.run.recorder.record(Told(kind="feedback", text=terms.strip()))
        return None

    def work(self, proof: Acceptance) -> Outcome:
        return work(Frame(self.run, ROOT, hook=Judge(proof.accept)))

    def start_again(self, lesson: str) -> None:
        self.run.recorder.record(Told(kind="feedback", text=lesson))

    def on_message(self, text: str) -> list[Event]:
        return []

    def message_room(self, context_tokens: int) -> int:
        root = self.run.state.frames.get(ROOT)
        fixed = root.window.fixed_size(self.run.tokens) if root else 0
        return max(int((context_tokens - fixed) * _MESSAGE_SHARE), 0)

    def _open(self) -> None:
        run = self.run
        settings = run.settings
        name, role = (
            settings.name or render("notices.name"),
            settings.role or render("notices.role"),
        )
        task = "\n".join(settings.goals)
        opened = FrameOpened(kind="root", name=name, role=role)
        open_frame(
            run,
            opened,
            Told(kind="task", text=task, task=task),
            Persona(name, role, settings.goals),
        )
        root = Frame(run, ROOT)
        if (size := root.state.window.fixed_size(run.tokens)) > root.budget * _GOALS_SHARE:
            raise UsageError(
                f"The goals and commands take {size:,} tokens, which leaves no room in a window of "
                f"{root.context_tokens:,}. ",
                *MORE_ROOM,
            )

    def _wake(self, ended: Outcome | None, message: str | None) -> None:
        run = self.run
        root = Frame(run, ROOT)
        if message:
            # After a finished run the message is the new job; before that, it is a hint.
            statuses = {outcome.status for outcome in (ended, root.state.outcome) if outcome}
            finished = "completed" in statuses and "partial" not in statuses
            finished |= run.is_conversation
            text = render("notices.follow_up" if finished else "notices.hint", text=message)
            if run.is_conversation and not root.profile.guard:
                text = render("conversation.message", text=message)
            task = message if finished else f"{root.state.task}\n{message}"
            run.recorder.record(Told(kind="task", text=text, task=task))
        elif (
            ended
            and (own := root.state.outcome)
            and (own.status != "completed" or ended.status == "partial")
        ):
            run.recorder.record(Told(kind="task", text=render("notices.try_again")))


@dataclass(frozen=True)
class Team:
    run: Run
    can_agree = False

    def begin(self, terms: str, ended: Outcome | None, message: str | None) -> None:
        team = Controller(self.run)
        team.prepare()
        team.resume(ended, message if self.run.state.started.resumed else terms)

    def work(self, proof: Acceptance) -> Outcome:
        return Controller(self.run).work(proof.accept_from_member, proof.accept_from_team)

    def start_again(self, lesson: str) -> None:
        Controller(self.run).resume(None, lesson)

    def on_message(self, text: str) -> list[Event]:
        return [Posted(author=USER, verdict=HINT, text=text, turn=len(self.run.state.board) + 1)]

    def message_room(self, context_tokens: int) -> int:
        return int(context_tokens * _TEAM_MESSAGE_SHARE)
