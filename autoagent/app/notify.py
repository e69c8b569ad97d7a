"""Telling the user, through Apprise, that a run has ended or needs them."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from autoagent.core.environment import Environment
from autoagent.core.errors import UsageError
from autoagent.core.settings import Option, Settings
from autoagent.core.text import count_of, one_line
from autoagent.runs.result import Result
from autoagent.ui.plain import cost_text

SEND_SECONDS = 20
# ntfy makes an attachment of anything over 4,096 bytes.
MAX_BYTES = 4_000
_LISTED = 5


class Notifier:
    def __init__(
        self, settings: Settings, environment: Environment, tell_user: Callable[[str], None]
    ) -> None:
        given = environment.setting(settings, "notify") or ()
        addresses = given.split() if isinstance(given, str) else given
        self._redact, self._tell_user = environment.redact, tell_user
        self._of_job = f"Job {Path(settings.job).name}, run" if settings.job else "Run"
        self._services: list[Any] = []
        if not addresses:
            return
        import apprise

        logging.getLogger("apprise").disabled = True  # Its lines can hold parts of an address.
        for number, address in enumerate(addresses, 1):
            environment.secrets.learn({"AUTOAGENT_NOTIFY": address})
            if not (found := apprise.Apprise()).add(address):
                raise UsageError(
                    f"Address {number} of ",
                    Option("notify"),
                    " is none that Apprise knows. One looks like ntfys://ntfy.sh/your-topic.",
                )
            self._services += [(apprise.Apprise(each), _room_of(each)) for each in found]

    def ended(self, result: Result) -> None:
        """A phone shows only the start, so the outcome and the doubts come before the answer."""
        outcome = result.status.replace("_", " ")
        outcome += f", with {count_of(len(result.doubts), 'doubt')}" if result.doubts else ""
        proof = f", and proven by {' and '.join(result.proof)}" if result.verified else ""
        lines = [f"{outcome.capitalize()}{proof}."]
        for label, texts in (("Doubt", result.doubts), ("Not done", result.unmet)):
            lines += [f"{label}: {one_line(text, 200)}" for text in texts[:_LISTED]]
            lines += [f"And {len(texts) - _LISTED} more."] if len(texts) > _LISTED else []
        if result.is_waiting:
            lines.append(f"The work waits for: autoagent apply {result.run}")
        elif result.branch:
            lines.append(f"The work is on the branch {result.branch}.")
        lines += result.proof_notes
        lines.append(f"{count_of(result.steps, 'step')}, {cost_text(result.cost_usd)}.")
        self.send(f"{self._of_job} {result.run}: {outcome}", "\n".join(lines), result.reason)

    @contextmanager
    def waiting(self, run: str, question: str, after_seconds: float) -> Iterator[None]:
        """Send the question, unless it is answered in that time."""
        timer = threading.Timer(after_seconds, self.send, [f"Run {run} needs you", question])
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def send(self, title: str, head: str, answer: str = "") -> None:
        if not self._services:
            return
        title, head, answer = map(self._redact, (title, head, answer))
        sent = []

        def send(service: Any, room: int) -> None:
            with suppress(Exception):
                # A service with no titles puts it in the body.
                body = fitted(head, answer, room - len(title) - 2)
                sent.append(service.notify(body, title, body_format="text"))

        senders = [threading.Thread(target=send, args=each, daemon=True) for each in self._services]
        for sender in senders:
            sender.start()
        deadline = time.monotonic() + SEND_SECONDS
        for sender in senders:
            sender.join(max(deadline - time.monotonic(), 0))
        if sum(map(bool, sent)) < len(senders):
            self._tell_user("A notification could not be sent. Check the address of --notify.")


def _room_of(service: Any) -> int:
    return min(int(service.body_maxlen or MAX_BYTES), MAX_BYTES)


def fitted(head: str, answer: str, room: int) -> str:
    """At most `room` bytes. An answer loses its middle, as its end often holds the conclusion."""
    first, last = head.encode(errors="replace"), answer.strip().encode(errors="replace")
    gap, room = b" [...] ", max(room, 60)
    if len(first) + len(last) + 2 > room:
        for_head = room - 2 - min(len(last), room // 3)
        first = first if len(first) <= for_head else first[: for_head - 3] + b"..."
        if len(last) > (left := room - 2 - len(first)):
            start = (left - len(gap)) // 3
            last = last[:start] + gap + last[start + len(gap) - left :]
    return (first + b"\n\n" + last).decode(errors="ignore").strip()
