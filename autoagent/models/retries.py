"""How often, and after how long, a server is asked again. The openai package retries in silence."""

import random

from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError
from autoagent.core.model import TransientError

RETRIES = 10
# A server that has never answered is more often a wrong address than a passing fault.
RETRIES_AT_FIRST_CONTACT = 5
FIRST_WAIT_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 60.0
LONGEST_RETRY_AFTER_SECONDS = 900.0


def next_retry(
    fault: TransientError, failures: int, environment: Environment, *, doubtful: bool
) -> tuple[float, str]:
    """The seconds to wait, and the notice of it. Raises `AutoagentError` to give up."""
    retries = RETRIES_AT_FIRST_CONTACT if doubtful else RETRIES
    if failures > retries:
        raise fault.given_up(f"Gave up after {retries} retries.")
    first = environment.seconds("AUTOAGENT_RETRY_SECONDS", FIRST_WAIT_SECONDS)
    wait = min(first * 2 ** (failures - 1 - doubtful), LONGEST_WAIT_SECONDS)
    wait = max(wait * random.uniform(0.8, 1), fault.wait or 0)
    if wait > LONGEST_RETRY_AFTER_SECONDS:
        raise AutoagentError(
            f"{fault} It asks for a wait of {wait / 60:,.0f} minutes: resume then."
        )
    return wait, f"{fault} Retry {failures} of {retries} in {wait:.1f} s."
