"""Running the command line while the user works, and ending it by a signal at a chosen moment."""

import json
import os
import random
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from tests.safety.forks import Forks

_HUNG_SECONDS = 120
_POLL_SECONDS = 0.001


@dataclass
class Moment:
    """A delay after the nth event of a type, or after the start if the type is empty."""

    type: str
    nth: int
    delay: float
    action: Callable[[], object]
    due: float | None = None


def draw_moment(dice: random.Random, types: Sequence[str], action: Callable[[], object]) -> Moment:
    kind = dice.choice(types)
    nth = dice.randint(1, 6) if kind in ("replied", "call_started", "call_finished") else 1
    longest = {"": 0.4, "call_started": 0.15, "applying": 0.02}.get(kind, 0.05)
    return Moment(kind, nth, dice.random() ** 2 * longest, action)


@dataclass
class Ended:
    code: int
    text: str
    is_hung: bool

    @property
    def is_killed(self) -> bool:
        return self.code < 0

    @property
    def events(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.text.split("\n")[:-1] if line.startswith("{")]


class Processes(Forks):
    def play(self, words: Sequence[object], output: Path, moments: Sequence[Moment] = ()) -> Ended:
        self.start(*words, output=output)
        waiting, deadline = list(moments), time.monotonic() + _HUNG_SECONDS
        while not self._is(psutil.STATUS_ZOMBIE) and (now := time.monotonic()) < deadline:
            printed = output.read_text(errors="replace") if waiting else ""
            for moment in list(waiting):
                if moment.due is None and printed.count(f'"type": "{moment.type}') >= (
                    moment.nth if moment.type else 0
                ):
                    moment.due = now + moment.delay
                if moment.due is not None and moment.due <= now:
                    waiting.remove(moment)
                    moment.action()
            time.sleep(_POLL_SECONDS if waiting else 10 * _POLL_SECONDS)
        if is_hung := not self._is(psutil.STATUS_ZOMBIE):
            self.send(signal.SIGKILL)
        return Ended(self.wait(), output.read_text(errors="replace"), is_hung)

    def while_paused(self, action: Callable[[], object]) -> None:
        """Or a save could be built on a file that is being replaced. Its commands go on running."""
        self.send(signal.SIGSTOP)
        try:
            while not self._is(psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE):
                os.sched_yield()
            action()
        finally:
            with suppress(ProcessLookupError):
                self.send(signal.SIGCONT)

    def _is(self, *states: str) -> bool:
        return psutil.Process(self._pid).status() in states
