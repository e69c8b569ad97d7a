"""Going on with another model when one cannot, and going back when it can."""

import time
from collections.abc import Callable
from typing import TypeVar

from autoagent.core.errors import AutoagentError, Halt
from autoagent.core.events import ModelDown, Notice
from autoagent.core.model import QuotaError, SetupError, TransientError
from autoagent.core.settings import Option
from autoagent.engine.budget import check_wait, seconds_left
from autoagent.engine.frame import Frame
from autoagent.engine.preamble import rebrief
from autoagent.models.resets import clock
from autoagent.models.retries import LONGEST_WAIT_SECONDS, RETRIES, first_wait, patience_of

T = TypeVar("T")

TRIES = 3
TRYING_SECONDS = 120.0
# Each change of model costs a whole prompt, uncached.
AWAY_SECONDS = 15 * 60.0
# A server that hangs is tried so rarely that it takes a small share of the night.
_AWAY_FOR_EACH_LOST = 10
# When all are down, each is tried again after this many of the first retry's wait: a minute.
_ROUND = 120


class ModelFailedError(Exception):
    """One model could not answer, after `lost` seconds of trying."""

    def __init__(
        self, fault: TransientError | AutoagentError, lost: float, *, billed: bool = False
    ) -> None:
        self.fault, self.lost, self.billed = fault, lost, billed


class TooLargeError(Exception):
    """This request does not fit this model's window, though others may."""


def wait_before_retry(
    frame: Frame, fault: TransientError, failures: int, lost: float
) -> float | None:
    """`None` if it is time for the next model. One that is known to be down gets one try."""
    wait = max(first_wait(frame.run.environment) * 4**failures, fault.wait or 0)
    is_over = failures >= TRIES or lost >= TRYING_SECONDS or wait > LONGEST_WAIT_SECONDS
    is_down = isinstance(fault, QuotaError) or frame.model.name in frame.run.state.models.down
    return None if is_over or is_down else wait


class Relay:
    """The models' turns at one request."""

    def __init__(self, frame: Frame) -> None:
        self._frame, self._run = frame, frame.run
        self._unfit: dict[str, TooLargeError] = {}
        self._waiting: tuple[float, str] | None = None
        """Since when all have been down, and the notice of it."""
        self._billed = 0

    def ask(self, request: Callable[[Frame], T], *, is_step: bool) -> T:
        frame, run = self._frame, self._run
        if not run.fallbacks:
            return request(frame)
        while True:
            name, key = self._next()
            was_down = name in run.state.models.down
            try:
                self._turn_to(key, is_step=is_step)
                answer = request(frame)
            except TooLargeError as error:
                self._unfit[name] = error
            except ModelFailedError as failure:
                self._record(name, failure)
            else:
                if was_down and name not in run.state.models.down:
                    run.recorder.tell_user(f"{name} is back at {clock(0)}, and goes on.")
                return answer

    def _chain(self) -> dict[str, str | None]:
        chain = self._run.chain(self._frame.opened.model)
        return {name: key for name, key in chain.items() if name not in self._unfit}

    def _turn_to(self, key: str | None, *, is_step: bool) -> None:
        frame = self._frame
        try:
            is_new = frame.use(key)
        except AutoagentError as error:  # The embedded engine starts only now.
            raise ModelFailedError(error, 0) from error
        # Another thread or process may have written this window for another model.
        if is_step and (is_new or not frame.is_briefed) and self._run.state.models.has_failed:
            rebrief(frame)
            frame.is_briefed = True

    def _next(self) -> tuple[str, str | None]:
        """The first that is not left alone. If all are, wait for the one that may be back first."""
        run, chain = self._run, self._chain()
        if not chain:
            raise next(iter(self._unfit.values()))
        with run.recorder.lock:
            if name := run.state.models.first_up(chain):
                return name, chain[name]
            down = [run.state.models.down[name] for name in chain]
        causes = " ".join(
            [f"{each.model}: {each.reason}" for each in down]
            + [f"{name}: {error}" for name, error in self._unfit.items()]
        )
        hopeful = [(each.back, each.model) for each in down if each.back is not None]
        if not hopeful or self._billed > RETRIES:
            raise self._ending(causes)
        back, name = min(hopeful)
        self._wait(max(back - time.time(), 0), causes)
        return name, chain[name]

    def _ending(self, causes: str) -> TooLargeError | Halt:
        """A model that is too small for this request may still serve the rest of the run."""
        text = f"No model can go on. {causes}"
        return TooLargeError(text) if self._unfit else Halt("failed", text)

    def _wait(self, wait: float, causes: str) -> None:
        run, patience = self._run, patience_of(self._run.settings)
        span = f"{patience / 60:g} minutes"
        notice = f"No model answers. Waiting from {clock(0)}, for up to {span}."
        self._waiting = began, notice = self._waiting or (time.monotonic(), notice)
        is_round = wait <= first_wait(run.environment) * _ROUND
        # A wrong address is not worth a night: someone is still there to hear of it.
        is_known = bool(run.state.usage.total) or not is_round
        left = began + (patience if is_known else 0) - time.monotonic()
        if wait >= left:
            when = "" if is_round else f" One may be back at {clock(wait)}."
            cure = f" To wait longer than {span}, raise {Option('wait_minutes')}." * is_known
            raise self._ending(f"{causes}{when}{cure}")
        if not is_round:
            check_wait(run.state, f"No model can go on. {causes}", wait)
            notice = f"No model answers. Waiting until {clock(wait)}."
        run.recorder.tell_user(notice)
        run.threads.sleep(min(wait, max(seconds_left(run.state) or wait, 0)))
        run.checkpoint()

    def _record(self, name: str, failure: ModelFailedError) -> None:
        run, fault, now = self._run, failure.fault, time.time()
        is_first = name not in (each.name for each in run.fallbacks)
        if isinstance(fault, SetupError) and is_first and not run.state.models.has_answered(name):
            raise Halt("failed", str(fault))  # It never worked, and the user should mend it.
        self._billed += failure.billed
        back = None
        if isinstance(fault, TransientError):
            back = now + max(fault.wait or 0, first_wait(run.environment) * _ROUND)
        until = max(now + AWAY_SECONDS, now + failure.lost * _AWAY_FOR_EACH_LOST, back or 0)
        with run.recorder.lock:
            is_news = name not in run.state.models.down
            frame, reason = self._frame.id, str(fault)
            run.recorder.record(
                ModelDown(frame=frame, model=name, reason=reason, back=back, until=until)
            )
            if is_news:
                heir = run.state.models.first_up(self._chain())
                goes_on = f" {heir} goes on." if heir else ""
                run.recorder.record(Notice(frame=frame, text=f"{name}: {reason}{goes_on}"))
