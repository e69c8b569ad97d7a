"""The one way in which a run changes: an event is stored, folded, then shown."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from typing import TypeVar

from autoagent.core.commands import Image
from autoagent.core.environment import Environment
from autoagent.core.errors import Halt, halt_on_error
from autoagent.core.events import (
    Applied,
    Applying,
    CallFinished,
    Event,
    Notice,
    Replied,
    RunStarted,
    Streamed,
)
from autoagent.core.secrets import in_texts
from autoagent.engine.spoken import SPEECH, allow_spoken
from autoagent.engine.state import RunState
from autoagent.journal.store import Journal

E = TypeVar("E", bound=Event)
Listener = Callable[[Event], None]


@dataclass
class _Shared:
    listener: Listener
    recorders: list["Recorder"]
    told: set[str] = field(default_factory=set)


class Recorder:
    def __init__(self, journal: Journal, environment: Environment, listener: Listener) -> None:
        self.journal = journal.seen_by(0)
        self.state = RunState.load(self.journal)
        self.lock = threading.RLock()
        """Hold it to choose a number from `state` and record it in one move."""
        self.environment = environment
        self._shared = _Shared(listener, [self])
        self._sole_writer: threading.Thread | None = None
        for kind in SPEECH:
            allow_spoken(journal.find(kind), environment.secrets)

    @contextmanager
    def for_attempt(self, number: int) -> Iterator["Recorder"]:
        """Its state counts what the others spend, and holds nothing else of their work."""
        with self.lock:
            own = copy(self)
            own.journal, own._sole_writer = self.journal.seen_by(number), None
            own.reload()
            self._shared.recorders.append(own)
        try:
            yield own
        finally:
            with self.lock:
                own.seal()
                self._shared.recorders.remove(own)

    def record(self, *events: Event, whole: str | None = None, image: Image | None = None) -> None:
        """Record the events, all or none."""
        allow_spoken(events, self.environment.secrets)
        if attempt := self.journal.attempt:
            events = tuple(event.model_copy(update={"in_attempt": attempt}) for event in events)
        events = tuple(redacted(event, self.environment) for event in events)
        with self.lock:
            if self._sole_writer not in (None, threading.current_thread()):
                raise Halt("stopped", "The run has ended.")
            if events[0].stored:
                with halt_on_error():
                    self.journal.append(events, whole, image)
                for each, event in product(self._shared.recorders, events):
                    each.state.apply(event, attempt in (0, each.journal.attempt))
            for event in events:
                try:
                    self._shared.listener(event)
                except Exception as error:
                    self._shared.listener = lambda _: None
                    raise Halt("failed", f"Showing an event failed: {error!r}") from error

    def tell_user(self, text: str) -> None:
        """Record a notice, unless this process has already given it."""
        if text not in self._shared.told:
            self._shared.told.add(text)
            self.record(Notice(text=text))

    def seal(self) -> None:
        """Shut out worker threads that are still on their way to stopping."""
        with self.lock:
            self._sole_writer = threading.current_thread()

    def reload(self) -> None:
        """Fold again: Ctrl-C can land between storing an event and folding it."""
        with self.lock:
            self.state = RunState.load(self.journal)


def redacted(event: E, environment: Environment) -> E:
    secrets = environment.secrets
    # A reply holds its arguments as JSON text too, where a secret may stand escaped.
    escaped = _escaped_forms(tuple(secrets))
    # Masking a key that the model is making up would keep it from being allowed.
    redact = secrets.mask_variables if isinstance(event, Streamed) else secrets.mask

    is_changed = False

    def mask(given: str) -> str:
        nonlocal is_changed
        text = given
        for form, secret in escaped.items():
            text = text.replace(form, secret)
        text = redact(text)
        is_changed |= text != given
        return text

    # Undo needs the real paths.
    paths = {"changes", "later_changes"} if isinstance(event, CallFinished) else set()
    paths |= {"changes", "paths"} if event.type == "files_undone" else set()
    paths |= {"changes", "merged"} if isinstance(event, Applying | Applied) else set()
    paths |= (
        {"retried", "problems", "conflicts", "kept_in", "branch"}
        if isinstance(event, Applied)
        else set()
    )
    data = event.model_dump(exclude=paths)
    clean = {name: in_texts(value, mask) for name, value in data.items()}
    if not is_changed:
        return event
    clean |= {name: getattr(event, name) for name in paths}
    if isinstance(event, RunStarted):
        clean["settings"]["workspace"] = event.settings.workspace
    # Masking would break a signature. The step goes back without its reasoning instead.
    if isinstance(event, Replied) and (replay := event.replay):
        masked = clean["replay"]["items"]
        if any(masked[index] != replay.items[index] for index in replay.opaque):
            clean["replay"] = None
    return event.model_validate(clean)


@lru_cache(1)
def _escaped_forms(secrets: tuple[str, ...]) -> dict[str, str]:
    forms = ((json.dumps(s, ensure_ascii=a)[1:-1], s) for s in secrets for a in (True, False))
    return {form: secret for form, secret in forms if form != secret}
