"""Running a team. Each move follows from the events, so this also resumes."""

from collections.abc import Sequence
from functools import partial

from autoagent.core.errors import CommandError, UsageError
from autoagent.core.events import Posted, Told
from autoagent.core.prompts import render
from autoagent.core.records import Outcome
from autoagent.engine import loop
from autoagent.engine.frame import MORE_ROOM, Frame
from autoagent.engine.hooks import Accept, Judge
from autoagent.engine.run import Run
from autoagent.engine.teams.board import (
    FOLLOW_UP,
    HINT,
    MORE_ROUNDS,
    current_attempt,
    failed_checks,
)
from autoagent.engine.teams.modes import MODES, Move, TeamTurn
from autoagent.engine.teams.team import CHECK, USER, TeamFile
from autoagent.engine.teams.turns import give_turn, member_frames
from autoagent.engine.teams.verdicts import read_verdict

MAX_FAILED_CHECKS = 3
_GOALS_SHARE = 0.25


class Controller:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._team = TeamFile.model_validate(run.settings.team).team

    def prepare(self) -> None:
        """Report what would stop or hamper a member, before the first of them works."""
        run = self._run
        goals = run.tokens.count("\n".join(run.settings.goals))
        for member in self._team.members:
            size = goals + run.tokens.count(member.role)
            if size > (room := int(run.model(member.model).context_tokens * _GOALS_SHARE)):
                raise UsageError(
                    f"The goals and the role of {member.name} take {size:,} tokens, and its window "
                    f"has room for {room:,}. ",
                    *MORE_ROOM,
                )
            for command in filter(None, map(run.registry.find, member.commands or ())):
                if refusal := run.policy.refusal(command):
                    run.recorder.tell_user(
                        f"{member.name} works without {command.name}. {refusal.reason}"
                    )

    def resume(self, ended: Outcome | None, message: str | None) -> None:
        """Lift what ended the run last time, and pass on the user's message."""
        move, last = self._next_move(), ended and ended.status
        status = move.status if isinstance(move, Outcome) else None
        said = []
        if status == "capped" and (message or last == "capped"):
            said.append((MORE_ROUNDS, "Go on."))
        if status in ("completed", "gave_up") and (message or last == "gave_up"):
            said.append((FOLLOW_UP, message or render("notices.try_again")))
        elif message:
            said.append((HINT, message))
        number = len(self._run.state.board) + 1
        events: list[Posted | Told] = [
            Posted(author=USER, verdict=verdict, text=text, turn=turn)
            for turn, (verdict, text) in enumerate(said, number)
        ]
        if message or last in ("stuck", "gave_up"):
            text = render("teams.hint", text=message) if message else render("notices.try_again")
            at_work = (frame for frame in member_frames(self._run).values() if frame.has_turn)
            events += [Told(frame=frame.id, kind="task", text=text) for frame in at_work]
        if events:
            self._run.recorder.record(*events)

    def work(self, accept: Accept, prove: Accept) -> Outcome:
        """Work until the team ends. `accept` judges a member's claim, and `prove` the team's."""
        while True:
            self._run.checkpoint()
            move = self._next_move()
            if isinstance(move, TeamTurn):
                if failure := self._take(move, accept):
                    return failure
            elif move.status != "completed" or self._passes_check(move.reason, prove):
                return move

    def _next_move(self) -> Move:
        board, mode = self._run.state.board, MODES[self._team.mode]
        if failed_checks(board) >= MAX_FAILED_CHECKS:
            check = self._run.settings.check or "the review"
            reason = f"The team's tries ran out: `{check}` failed {MAX_FAILED_CHECKS} times."
            return Outcome(status="capped", reason=reason)
        return mode.move(self._team, current_attempt(board, self._team.rounds or mode.rounds))

    def _passes_check(self, answer: str, accept: Accept) -> bool:
        try:
            accept(answer)
        except CommandError as failure:
            turn = len(self._run.state.board) + 1
            self._run.recorder.record(Posted(author=CHECK, text=str(failure), turn=turn))
            return False
        return True

    def _take(self, turn: TeamTurn, accept: Accept) -> Outcome | None:
        """Let the members work, and post what they say. Returns a failure that ends the run."""
        run = self._run

        def accept_answer(answer: str) -> None:
            verdict = read_verdict(answer, turn.choices)[0] if turn.choices else None
            if turn.delivers and verdict not in self._team.names:
                accept(answer)

        frames = [
            Frame(run, give_turn(run, m, turn), hook=Judge(accept_answer)) for m in turn.members
        ]
        if len(frames) == 1:
            outcomes = [loop.work(frames[0])]
        else:
            outcomes = run.threads.parallel([partial(loop.work, frame) for frame in frames])
        if not turn.may_fail and all(outcome.status != "completed" for outcome in outcomes):
            return _failure(frames, outcomes)
        # All at once, so that the board never shows half of a round.
        said = enumerate(zip(frames, outcomes, strict=True), len(run.state.board) + 1)
        run.recorder.record(*(_post(f, outcome, turn, number) for number, (f, outcome) in said))
        return None


def _post(frame: Frame, outcome: Outcome, turn: TeamTurn, number: int) -> Posted:
    verdict: str | None = None if outcome.status == "completed" else outcome.status
    text = outcome.reason
    if turn.choices and verdict is None:
        verdict, text = read_verdict(text, turn.choices)
    return Posted(frame=frame.id, author=frame.opened.name, text=text, verdict=verdict, turn=number)


def _failure(frames: Sequence[Frame], outcomes: Sequence[Outcome]) -> Outcome:
    reasons = (f"{f.opened.name}: {o.reason}" for f, o in zip(frames, outcomes, strict=True))
    return Outcome(status=outcomes[0].status, reason="\n".join(reasons))
