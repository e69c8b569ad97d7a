"""How often, and after how long, a server is asked again."""

import random
import time
from datetime import datetime

from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError
from autoagent.core.model import QuotaError, TransientError
from autoagent.core.settings import Option, Settings
from autoagent.models.resets import clock

RETRIES = 10
WAIT_MINUTES = 30
# A server that has never answered is more often a wrong address than a passing fault.
RETRIES_AT_FIRST_CONTACT = 5
FIRST_WAIT_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 60.0
LONGEST_RETRY_AFTER_SECONDS = 900.0


def patience_of(settings: Settings) -> float:
    """How many seconds an outage or a quota is waited out."""
    return 60 * (WAIT_MINUTES if settings.wait_minutes is None else settings.wait_minutes)


def first_wait(environment: Environment) -> float:
    return environment.seconds("AUTOAGENT_RETRY_SECONDS", FIRST_WAIT_SECONDS)


def too_long_a_wait(cause: str, wait: float) -> AutoagentError:
    return AutoagentError(
        f"{cause} It asks for a wait of {wait / 60:,.0f} minutes, until {clock(wait)}. "
        "Resume then, name a ",
        Option("fallback_models"),
        ", or raise ",
        Option("wait_minutes"),
    )


class Retries:
    """The tries at one request."""

    def __init__(self, settings: Settings, environment: Environment, *, has_answered: bool) -> None:
        self._patience, self._environment = patience_of(settings), environment
        self._has_answered = has_answered
        self._overnight = settings.overnight
        self._failures = self._counted = 0
        self._outage: tuple[float, str] | None = None
        """When it began, and the notice of it."""
        self.is_outage = False

    def after(self, fault: TransientError, *, billed: bool = False) -> tuple[float, str]:
        """The seconds to wait, and the notice of it. Raises `AutoagentError` to give up."""
        doubtful = bool(fault.cure) and not self._has_answered
        self._failures += 1
        first = first_wait(self._environment)
        wait = min(first * 2 ** min(self._failures - 1 - doubtful, 40), LONGEST_WAIT_SECONDS)
        wait = max(wait * random.uniform(0.8, 1), fault.wait or 0)
        # A reply that is paid for and useless is no outage, and must not be bought all night.
        is_known = self._has_answered or bool(fault.wait and self._overnight)
        is_known |= isinstance(fault, QuotaError)
        self.is_outage = is_known and bool(self._patience) and not billed
        limit = max(LONGEST_RETRY_AFTER_SECONDS, self._patience * self.is_outage)
        if wait > limit:
            raise too_long_a_wait(str(fault), wait)
        if self.is_outage:
            return self._wait_out(fault, wait)
        self._counted += 1
        retries = RETRIES_AT_FIRST_CONTACT if doubtful else RETRIES
        if self._counted > retries:
            raise fault.given_up(f"Gave up after {retries} retries.")
        return wait, f"{fault} Retry {self._counted} of {retries} in {wait:.1f} s."

    def _wait_out(self, fault: TransientError, wait: float) -> tuple[float, str]:
        span = f"{self._patience / 60:g} minutes"
        notice = f"{fault} Waiting from {datetime.now():%H:%M}, for up to {span}."
        self._outage = began, notice = self._outage or (time.monotonic(), notice)
        if (left := began + self._patience - time.monotonic()) <= 0:
            raise AutoagentError(
                f"{fault} Gave up after {span}. To wait longer, raise ", Option("wait_minutes")
            )
        if (fault.wait or 0) > max(left, LONGEST_RETRY_AFTER_SECONDS):
            raise too_long_a_wait(str(fault), wait)
        if isinstance(fault, QuotaError):
            notice = f"{fault} Waiting until {clock(wait)}."
        return max(min(wait, left), fault.wait or 0), notice
