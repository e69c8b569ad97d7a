"""Telling the user, through Apprise, that a run has ended or needs them."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from autoagent.core.environment import Environment
from autoagent.core.errors import UsageError
from autoagent.core.settings import Option, Settings
from autoagent.core.text import count_of, one_line
from autoagent.runs.result import Result
from autoagent.ui.plain import cost_text

SEND_SECONDS = 20
_LISTED = 5


class Notifier:
    def __init__(
        self, settings: Settings, environment: Environment, tell_user: Callable[[str], None]
    ) -> None:
        given = environment.setting(settings, "notify") or ()
        addresses = given.split() if isinstance(given, str) else given
        self._redact, self._tell_user, self._apprise = environment.redact, tell_user, None
        if not addresses:
            return
        import apprise

        logging.getLogger("apprise").disabled = True  # Its lines can hold parts of an address.
        self._apprise = apprise.Apprise()
        for number, address in enumerate(addresses, 1):
            environment.secrets.learn({"AUTOAGENT_NOTIFY": address})
            if not self._apprise.add(address):
                raise UsageError(
                    f"Address {number} of ",
                    Option("notify"),
                    " is none that Apprise knows. One looks like ntfys://ntfy.sh/your-topic.",
                )

    def ended(self, result: Result) -> None:
        lines = [one_line(result.reason, 500)]
        if result.verified:
            lines.append(f"Proven by {' and '.join(result.proof)}.")
        lines += result.proof_notes
        for label, texts in (("Not done", result.unmet), ("Doubt", result.doubts)):
            lines += [f"{label}: {one_line(text, 200)}" for text in texts[:_LISTED]]
        if result.is_waiting:
            lines.append(f"The work waits for: autoagent apply {result.run}")
        elif result.branch:
            lines.append(f"The work is on the branch {result.branch}.")
        lines.append(f"{count_of(result.steps, 'step')}, {cost_text(result.cost_usd)}.")
        self._send(f"Run {result.run}: {result.status.replace('_', ' ')}", "\n".join(lines))

    @contextmanager
    def waiting(self, run: str, question: str, after_seconds: float) -> Iterator[None]:
        """Send the question, unless it is answered in that time."""
        timer = threading.Timer(after_seconds, self._send, [f"Run {run} needs you", question])
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def _send(self, title: str, body: str) -> None:
        if (apprise := self._apprise) is None:
            return
        sent = []

        def send() -> None:
            with suppress(Exception):
                sent.append(apprise.notify(self._redact(body), title, body_format="text"))

        (sender := threading.Thread(target=send, daemon=True)).start()
        sender.join(SEND_SECONDS)
        if not any(sent):
            self._tell_user("A notification could not be sent. Check the address of --notify.")
