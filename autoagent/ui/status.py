"""A run's terminal while it works: thoughts as they stream, and one line on where it stands."""

import re
import time
from functools import partial

from autoagent.core import events as ev
from autoagent.ui.map_bar import MapBar
from autoagent.ui.plain import cost_sum, cost_text
from autoagent.ui.terminal import Terminal

_THOUGHT = re.compile(r'"(?:text|reasoning|plan|criticism|speak)"\s*:\s*"((?:[^"\\]|\\.)*)')


class Status:
    """It stands before a `Terminal`, which draws all that lasts."""

    def __init__(self, terminal: Terminal) -> None:
        self.terminal, self.screen = terminal, terminal.screen
        self.typed = ""
        """The message that the user is typing."""
        self._started: ev.RunStarted | None = None
        self._step = self._tokens = 0
        self._cost: float | None = 0.0
        self._seconds = self._last_time = 0.0
        self._bar = MapBar()
        self.screen.footer = self._rows

    def recall(self, event: ev.Event) -> None:
        self._count(event)
        self._bar.take(event)
        self.terminal.recall(event)

    def __call__(self, event: ev.Event) -> None:
        if not isinstance(event, ev.Streamed):
            self._count(event)
            # A pipe is a log, and keeps every line.
            if self._bar.take(event) and self.screen.is_terminal:
                self.screen.draw(partial(self.terminal.recall, event))
            else:
                self.terminal(event)
            if self._bar.is_open and self.screen.is_terminal:
                self.screen.draw(partial(self.screen.waiting, "Running agent.map"))
        elif self.screen.is_terminal and not self._bar.is_open:
            is_json = event.text.lstrip("`json\n ").startswith("{")
            said = (
                " ".join(_THOUGHT.findall(event.text.partition('"command"')[0]))
                if is_json
                else event.text
            )
            if said := " ".join(said.replace("\\n", " ").split()):
                self.screen.draw(
                    partial(self.screen.waiting, said[-max(self.screen.width - 4, 9) :])
                )

    def _count(self, event: ev.Event) -> None:
        if self._last_time and not isinstance(event, ev.AFTER_A_PAUSE):
            self._seconds += max(event.time - self._last_time, 0)
        self._last_time = event.time
        if isinstance(event, ev.RunStarted):
            self._started = event
        elif isinstance(event, ev.Replied | ev.Spent):
            self._step += isinstance(event, ev.Replied)
            self._tokens += event.usage.total
            self._cost = cost_sum(self._cost, event.cost_usd)

    def _rows(self) -> list[str]:
        if self._started is None:
            return []
        settings, seconds = self._started.settings, self._seconds + time.time() - self._last_time
        caps = {
            "steps": (self._step, self._started.step_cap),
            "tokens": (self._tokens, settings.max_tokens),
            "cost": (self._cost or 0, settings.max_cost),
            "time": (seconds / 60, settings.max_minutes),
        }
        parts = [f"step {self._step}", f"{seconds // 60:.0f}:{int(seconds % 60):02}"]
        parts.append(f"{self._tokens / 1000:,.0f}k tokens")
        if self._cost:
            parts.append(cost_text(self._cost))
        if shares := [(used / cap, name) for name, (used, cap) in caps.items() if cap]:
            parts.append("{:.0%} of {}".format(*max(shares)))
        typed = self.typed[-max(self.screen.width - 4, 9) :]
        is_ascii = self.screen.console.options.ascii_only
        bar = [self._bar.text(is_ascii=is_ascii)] if self._bar.is_open else []
        return [*bar, " · ".join(parts), *([f"> {typed}"] if typed else [])]
