"""Attempts at once: the first that is proven wins, and without proof two that agree."""

import threading
import time
from collections.abc import Collection
from concurrent.futures import Future, wait
from contextlib import ExitStack
from functools import partial

from autoagent.app.attempt import (
    ENDINGS,
    Work,
    attempt_of,
    calls_of,
    close_attempt,
    completed,
    needs_agreement,
    outcome_of,
    pick,
    safest_of,
    start_attempt,
    unsettled,
)
from autoagent.core import events as ev
from autoagent.core.errors import Halt
from autoagent.core.records import Outcome
from autoagent.engine.hooks import Attempted, Hook, Scene
from autoagent.engine.run import Run
from autoagent.memory import Memories
from autoagent.proof.agreement import agree, findings_of, is_prose
from autoagent.proof.evidence import Evidence

# For a stopped attempt: to record a reply that has begun, or to end its command.
_REPLY_SECONDS, _COMMAND_SECONDS = 0.2, 5.0
_NEAREST_FIRST = ("partial", "capped", "stopped", "stuck", "gave_up", "failed")


def best_of(run: Run, work: Work) -> Outcome:
    race, halted = _Race(run), None
    with ExitStack() as closing:
        try:
            race.start(work, closing)
            race.wait()
        except ENDINGS as ending:
            if not run.state.delivery.attempts:
                raise
            halted = outcome_of(ending)
        finally:
            race.stop()
        return race.decide(halted)


class _Race:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._at_work: dict[Future[Outcome], Run] = {}
        self._lock = threading.Lock()
        self._only: int | None = None
        """The attempt that has acted beyond its copy, and so must be the one."""
        self._composed: set[int] = set()

    def start(self, work: Work, closing: ExitStack) -> None:
        run, delivery = self._run, self._run.state.delivery
        lasting = (
            call.in_attempt for call in run.recorder.journal.find(ev.CallStarted) if call.lasting
        )
        self._only = next(
            (n for n in lasting if delivery.attempts and n >= delivery.attempts[0].first), None
        )
        if self._winner():
            return
        for _ in range((run.settings.best_of or 1) - len(delivery.attempts)):
            start_attempt(run, is_parallel=True)
        numbers = [
            each.in_attempt for each in delivery.attempts if each.in_attempt not in delivery.ended
        ]
        attempts = [
            closing.enter_context(attempt_of(run, n)) for n in numbers if self._only in (None, n)
        ]
        with self._lock:
            for own in attempts:
                own.hooks = [*own.hooks, _ActsAlone(partial(self._claim, own))]
                self._at_work[run.threads.start(partial(work, own, 0))] = own
        # While they wait for the model, and in turn, so that only one stores the files.
        for own in attempts:
            run.threads.checkpoint()
            own.workplace.tracker.look_ahead()

    def wait(self) -> None:
        while self._at_work and not self._winner():
            future = self._run.threads.first_done(list(self._at_work))
            if (error := future.exception()) and not isinstance(error, ENDINGS):
                raise error
            self._run.threads.checkpoint()
            self._end(future, outcome_of(error) if error else future.result())

    def stop(self) -> None:
        for own in self._at_work.values():
            own.threads.stop(Halt("stopped", "Another attempt came first."))
        wait(self._at_work, _REPLY_SECONDS)
        deadline = time.monotonic() + _COMMAND_SECONDS
        for future, own in self._at_work.items():
            if own.state.is_changing:
                wait([future], max(deadline - time.monotonic(), 0))
            close_attempt(own)

    def decide(self, halted: Outcome | None) -> Outcome:
        run, delivery = self._run, self._run.state.delivery
        rest = halted or Outcome(status="stopped", reason="Another attempt came first.")
        stopped = [
            self._ended(each.in_attempt, rest)
            for each in delivery.attempts
            if each.in_attempt not in delivery.ended
        ]
        everyone, number = [*delivery.ended.values(), *stopped], None
        if self._only:
            kept = next(each for each in everyone if each.number == self._only)
            outcome = kept.outcome
        elif winner := self._winner():
            kept, outcome = winner, winner.outcome
        elif done := completed(run):
            kept = safest_of(done)
            outcome = kept.outcome
            if needs_agreement(run) and kept.number not in self._composed:
                number, outcome = unsettled(run, everyone, kept)
        else:
            calls = run.recorder.journal.find(ev.CallFinished)
            changed = {call.in_attempt for call in calls if call.changes}
            kept = min(
                everyone,
                key=lambda e: (
                    _NEAREST_FIRST.index(e.outcome.status),
                    e.number not in changed,
                    e.number,
                ),
            )
            outcome = halted or kept.outcome
        number = kept.number if number is None else number
        self._forget({each.number for each in everyone} - {number}, number)
        return pick(run, number, outcome, *stopped)

    def _end(self, future: Future[Outcome], outcome: Outcome) -> None:
        own = self._at_work[future]
        close_attempt(own)
        ended = self._ended(own.recorder.journal.attempt or 0, outcome)
        if outcome.status == "completed":
            calls = calls_of(evidence := Evidence(own))
            ended = ended.model_copy(
                update={"findings": findings_of(evidence, calls, outcome.reason)}
            )
            if needs_agreement(own) and is_prose(evidence, calls, outcome.reason):
                self._composed.add(ended.number)
        self._run.recorder.record(ended)
        with self._lock:
            del self._at_work[future]

    def _ended(self, number: int, outcome: Outcome) -> ev.AttemptEnded:
        to_step = self._run.state.delivery.attempts[0].to_step
        return ev.AttemptEnded(number=number, outcome=outcome, to_step=to_step, lesson="")

    def _winner(self) -> ev.AttemptEnded | None:
        delivery = self._run.state.delivery
        done = [each for each in completed(self._run) if delivery.has_heard_all(each.number)]
        if self._only:
            return delivery.ended.get(self._only)
        if not needs_agreement(self._run):
            return next((each for each in done if each.outcome.verified), None)
        for place, one in enumerate(done):
            for other in done[:place]:
                if one.findings and other.findings and agree(one.findings, other.findings):
                    self._run.recorder.tell_user(
                        f"Attempts {other.number} and {one.number} came to one result."
                    )
                    return safest_of([other, one])
        return None

    def _claim(self, own: Run, command: str) -> None:
        number = own.recorder.journal.attempt
        reason = f"Attempt {number} goes on alone, since undo cannot take back {command}."
        with self._lock:
            if self._only is None:
                self._only = number
                for other in self._at_work.values():
                    if other is not own:
                        other.threads.stop(Halt("stopped", reason))
                own.recorder.tell_user(reason)
        own.checkpoint()

    def _forget(self, losers: Collection[int], winner: int) -> None:
        """A note is stored once, for whichever attempt made it first."""
        calls = [c for c in self._run.recorder.journal.find(ev.CallStarted) if c.in_attempt]
        wanted = [(call.name, call.args) for call in calls if call.in_attempt == winner]
        steps = {c.step for c in calls if c.in_attempt in losers}
        shared = {
            c.step
            for c in calls
            if self._run.registry.stores_note(c.name) and (c.name, c.args) in wanted
        }
        self._run.workplace.users.get(Memories).forget_steps(self._run.id, steps - shared)


class _ActsAlone(Hook):
    """A post or a payment must not be made once by each attempt."""

    def __init__(self, claim: partial[None]) -> None:
        self._claim = claim

    def before_call(self, scene: Scene, call: Attempted) -> None:
        if call.command.is_lasting:
            self._claim(call.command.name)
