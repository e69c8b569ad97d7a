"""Web search: which service is asked, and how long to leave it alone when it refuses."""

import math
import time
from collections.abc import Callable

from autoagent.core.environment import Environment
from autoagent.core.errors import CommandError
from autoagent.core.services import Service
from autoagent.web.addresses import AddressRule
from autoagent.web.deadline import Deadline
from autoagent.web.hits import BlockedError, Hit

SEARCH_SECONDS = 60
MAX_QUERY_CHARACTERS = 400
PAUSES = (1.0, 4.0, 15.0)
"""Seconds to hold off after each refusal. The last is for whichever search comes next."""
_LONGEST_WAIT = 20


def search_backend(environment: Environment) -> str:
    """The name of the service that searches go to."""
    if environment.get("SEARXNG_URL"):
        return "SearXNG"
    return "Brave" if environment.get("BRAVE_API_KEY") else "ddgs"


class Searcher(Service):
    """One a run, so that parallel frames back off together."""

    def __init__(self, rule: AddressRule, environment: Environment) -> None:
        self._rule = rule
        self._environment = environment
        self._not_before = 0.0
        self._refusal = ""

    def search(self, query: str, checkpoint: Callable[[], None]) -> list[Hit]:
        """An empty list means that the service answered, and found nothing."""
        from autoagent.web.backends import BACKENDS

        query = " ".join(query.split())
        if not 0 < len(query) <= MAX_QUERY_CHARACTERS:
            raise CommandError(f"Give a query of 1 to {MAX_QUERY_CHARACTERS} characters.")
        backend = BACKENDS[search_backend(self._environment)]
        deadline = Deadline("The search", SEARCH_SECONDS, checkpoint)
        for pause in PAUSES:
            wait = self._not_before - time.monotonic()
            if wait > _LONGEST_WAIT:
                break
            deadline.sleep(wait)
            try:
                return backend(query, self._environment, self._rule, deadline)
            except BlockedError as error:
                self._refusal = str(error)
                self._not_before = time.monotonic() + max(pause, error.retry_after)
        wait = max(math.ceil(self._not_before - time.monotonic()), 1)
        raise CommandError(
            f"The search was blocked or rate-limited, so results may well exist: {self._refusal} "
            f"Try again in {wait:,} s, or browse a site that you know."
        )
