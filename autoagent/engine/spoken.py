"""What the user and the model said themselves. A key in it was read nowhere, and stays usable."""

from collections.abc import Iterable

from autoagent.core import events as ev
from autoagent.core.secrets import Secrets, in_texts

SPEECH: tuple[type[ev.Event], ...] = (ev.RunStarted, ev.Told, ev.Posted, ev.Asked, ev.Replied)


def allow_spoken(events: Iterable[ev.Event], secrets: Secrets) -> None:
    def allow(text: str) -> str:
        secrets.allow(text)
        return text

    for event in events:
        in_texts(_words(event), allow)


def _words(event: ev.Event) -> object:
    match event:
        case ev.RunStarted():
            return event.settings.goals
        case ev.Told(kind="task" | "feedback", frame=ev.ROOT) | ev.Posted(author="user"):
            return event.text
        case ev.Asked(assumed=False):
            return event.answer
        # A note outlives the run, so it keeps no key of any origin.
        case ev.Replied(stores_note=False):
            return [event.text, *(call.args for call in event.calls)]
    return None
