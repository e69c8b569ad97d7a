"""A run as it happens, or as it happened: a fold from events to lines."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

from autoagent.core import events as ev
from autoagent.core.records import Findings, ToolCall, Usage
from autoagent.core.text import count_of, listed, one_line, size_text
from autoagent.ui.plain import cost_sum, cost_text, short_path, start_of
from autoagent.ui.screen import Part, Screen

ENDINGS = ("task_complete", "give_up")
_RESULT_LINES = 6
_THOUGHT_CHARACTERS = 600
_LABEL = 10
_FAILURES_NAMED = 10
_STATUS_STYLES = {"ok": "green", "error": "red"}
_THOUGHTS = {
    "text": "Thought",
    "reasoning": "Reasoning",
    "plan": "Plan",
    "criticism": "Criticism",
    "speak": "Says",
}


def call_text(name: str, args: Mapping[str, Any], limit: int = 60) -> str:
    shown = (
        f"{one_line(key, limit)}{'=' * bool(key)}"
        + start_of(json.dumps(value, ensure_ascii=False), limit)
        for key, value in args.items()
        if value is not None
    )
    return start_of(f"{one_line(name, limit)}({', '.join(shown)})", limit * 5)


class Terminal:
    def __init__(self, screen: Screen, *, whole_results: bool = False) -> None:
        self.screen = screen
        self._whole_results = whole_results
        self._frames: dict[int, tuple[int, str]] = {}
        """Each child's depth and label."""
        self._started: ev.RunStarted | None = None
        self._queued: dict[tuple[int, int], tuple[ToolCall, ...]] = {}
        """By attempt and frame, the calls that have no result yet."""
        self._usage = Usage()
        self._is_between_attempts = self._is_parallel = False
        self._last_attempt = self._shown_attempt = 0
        self._is_confirming = False
        """An attempt is done, and unasked, others are to confirm it."""
        self._cost: float | None = 0.0
        self._tenths: tuple[str, int] | None = None

    def recall(self, event: ev.Event) -> None:
        """Take in an event without showing it, as for the steps before a resume."""
        who = event.in_attempt, event.frame
        if isinstance(event, ev.AttemptStarted):
            self._last_attempt, self._is_parallel = event.in_attempt, event.is_parallel
            if not self._is_confirming or self._whole_results:
                self._shown_attempt = 0 if event.is_parallel else event.in_attempt
        if isinstance(event, ev.Replied):
            self._queued[who] = event.calls
        elif isinstance(event, ev.CallFinished) and not event.from_code:
            self._queued[who] = self._queued.get(who, ())[1:]
        match event:
            case ev.RunStarted():
                self._started = event
            case ev.AttemptEnded(findings=Findings()) if self._started and not self._is_parallel:
                self._is_confirming = (
                    bool(self._last_attempt) and not self._started.settings.attempts
                )
            case ev.Picked():
                self._is_confirming = False
            case ev.FrameOpened() if event.kind != "root":
                label = f"self-call {event.frame}" if event.kind in ("call", "map") else event.name
                self._frames[event.frame] = (event.depth, label)
            case ev.Replied() | ev.Spent():
                self._usage += event.usage
                self._cost = cost_sum(self._cost, event.cost_usd)

    def __call__(self, event: ev.Event) -> None:
        self.screen.draw(partial(self._show, event))

    def _show(self, event: ev.Event) -> None:
        if isinstance(event, ev.AttemptEnded | ev.Replied | ev.RunEnded):
            # Attempts of earlier releases worked in place, and were undone.
            self._is_between_attempts = (
                isinstance(event, ev.AttemptEnded) and not self._last_attempt
            )
        was_confirming = self._is_confirming and not self._whole_results
        self.recall(event)
        if not isinstance(event, ev.Thinking | ev.Progress):
            self.screen.settle()
        match event:
            case ev.RunStarted() | ev.Undone() if self._is_between_attempts:
                pass  # The line about the attempt has said it.
            case ev.Thinking() | ev.CallStarted() if was_confirming:
                self.screen.waiting("Checking the result")
            case ev.Replied() | ev.CallFinished() | ev.AttemptEnded() if was_confirming:
                pass  # If they disagree, the summary shows each.
            case ev.RunStarted():
                self._header(event)
            case ev.Thinking():
                self.screen.waiting(
                    f"{self._frames.get(event.frame, (0, 'The model'))[1]} is thinking"
                )
            case ev.Progress():
                self._progress(event)
            case ev.Replied():
                self._step(event)
            case ev.CallStarted() if event.from_code:
                self._field(event, "Code ran", call_text(event.name, event.args), "dim")
            case ev.CallStarted() if not event.reentrant:
                self.screen.waiting(f"Running {event.name}")
            case ev.CallFinished(from_code=False):
                if event.status != "ok" or event.name not in ENDINGS:
                    self._result(event)  # For those two, the command said it all.
                self._next_command(event)
            case ev.CallFinished() if event.status != "ok":
                self._result(event)
            case ev.Told(kind="task", task=str(task)) if event.frame != ev.ROOT:
                who = self._frames[event.frame][1]
                self._field(event, "Task", f"{who}: {one_line(task, 200)}", "magenta")
            case ev.Told(kind="loop" | "cap" | "feedback" | "task") if (
                event.frame != ev.ROOT or not event.task
            ):
                self._field(event, "Told", one_line(event.text, 200), "yellow")
            case ev.FrameEnded() if event.frame != ev.ROOT and event.outcome.status != "completed":
                self._field(
                    event, "Ended", f"{event.outcome.status}: {event.outcome.reason}", "yellow"
                )
            case ev.MapStarted():
                reused = f", {event.reused} of them answered earlier" if event.reused else ""
                self._field(event, "Map", count_of(event.total, "subtask") + reused, "magenta")
            case ev.MapEnded() if event.answered or event.failed:
                failed = (
                    f". Failed: {listed(event.failed, _FAILURES_NAMED)}" if event.failed else ""
                )
                self._field(event, "Map", f"{event.answered} answered{failed}", "magenta")
            case ev.Posted():
                verdict = f" ({event.verdict})" if event.verdict else ""
                self.screen.line(
                    (f"{event.author}{verdict}: ", "bold magenta"), self._short(event.text)
                )
            case ev.Compacted():
                self._note(event, "Older steps were shortened in the model's window.", "dim")
            case ev.Adapted():
                window = f"its window holds {event.context_tokens or 0:,} tokens"
                what = f"it refuses {', '.join(event.refused)}" if event.refused else window
                self._note(event, f"Adapting to the server: {what}.", "dim")
            case ev.HostRequested(allowed=True):
                self._note(event, f"Code reached {event.host}", "dim")
            case ev.HostRequested():
                self._note(event, f"Code was refused {event.host}", "yellow")
            case ev.Notice():
                self._note(event, event.text, "yellow")
            case ev.Judged(layer="requirements" | "review"):
                for number, each in enumerate(event.requirements, 1):
                    label = each.status.capitalize() if event.layer == "review" else "To review"
                    self._field(event, label, f"{number}. {each.text}", "magenta")
            case ev.Copied(in_attempt=0):
                self._field(
                    event, "Copy", "The run works on a copy, so you can go on working.", "dim"
                )
            case ev.AttemptEnded() if self._is_parallel:
                text = f"Attempt {event.number} {event.outcome.status.replace('_', ' ')}: "
                self._note(event, text + one_line(event.outcome.reason, 200), "yellow")
            case ev.Picked() if event.number not in (0, self._shown_attempt):
                self._note(event, f"Attempt {event.number} is kept.", "yellow")
            case ev.AttemptEnded(findings=Findings(), back_to=None):
                self._note(event, "Checking the result with another attempt.", "dim")
            case ev.Redone():
                self._note(event, f"The files of attempt {event.attempt} are back.", "yellow")
            case ev.AttemptEnded():
                self._note(
                    event,
                    f"Attempt {event.number} ended, and is dropped: {event.outcome.reason}",
                    "yellow",
                )
            case ev.FilesUndone():
                self._note(event, f"Taken back: {event.names}", "yellow")
            case ev.Undone():
                self._note(event, f"Undone to step {event.to_step}.", "yellow")

    def _header(self, event: ev.RunStarted) -> None:
        settings = event.settings
        place = f" on {event.server}" if event.server else ""
        verb = "Resuming run" if event.resumed else "Run"
        self.screen.line((f"{verb} {event.run}", "bold"), f" with {event.model}{place}")
        self._field(event, "Workspace", short_path(settings.workspace), "dim")
        for goal in settings.goals:
            self._field(event, "Goal", self._short(goal), "dim")

    def _step(self, event: ev.Replied) -> None:
        cap = self._started.step_cap if self._started else None
        who = f" · {self._frames[event.frame][1]}" if event.frame in self._frames else ""
        cost = f" · {cost_text(self._cost)}" if self._cost else ""
        self._line(event)
        self._line(
            event,
            (f"Step {event.step}{f'/{cap}' if cap else ''}{who}", "bold cyan"),
            (f" · {count_of(self._usage.total, 'token')}{cost}", "dim"),
        )
        if event.only_text:
            self._field(event, "Says", self._short(event.text), "dim")
            if not event.calls:
                self._field(event, "No call", "Text alone does not end the work.", "yellow")
            return
        if event.decision is None:
            self._field(event, "Unusable", event.problem or "", "red")
            return
        for name, label in _THOUGHTS.items():
            if thought := getattr(event.decision.thoughts, name).strip():
                self._field(event, label, self._short(thought, _THOUGHT_CHARACTERS), "dim")
        self._next_command(event)

    def _next_command(self, event: ev.Event) -> None:
        """Each command of a reply is shown when its turn comes, above its own result."""
        if queued := self._queued.get((event.in_attempt, event.frame)):
            self._field(event, "Command", call_text(queued[0].name, queued[0].args), "bold")

    def _result(self, event: ev.CallFinished) -> None:
        label = "Result" if event.status == "ok" else event.status.capitalize()
        limit = self.screen.width - _LABEL - 2 if event.status == "ok" else _THOUGHT_CHARACTERS
        self._field(
            event, label, self._short(event.text, limit), _STATUS_STYLES.get(event.status, "yellow")
        )

    def _progress(self, event: ev.Progress) -> None:
        text = f"{event.label}: {size_text(event.done)} of {size_text(event.total)}"
        tenths = (event.label, event.done * 10 // max(event.total, 1))
        if self.screen.is_terminal:
            self.screen.progress(text, event.done, event.total)
        elif tenths != self._tenths:
            self._tenths = tenths
            self.screen.line(text)

    def _short(self, text: str, line_characters: int = _THOUGHT_CHARACTERS) -> str:
        if self._whole_results:
            return text
        lines = text.strip("\n").split("\n")
        shown = [start_of(line, line_characters) for line in lines[:_RESULT_LINES]]
        more = len(lines) - _RESULT_LINES
        return "\n".join(shown + [f"… {count_of(more, 'more line')}"] * (more > 0))

    def _field(self, event: ev.Event, label: str, text: str, style: str) -> None:
        self._line(event, (label.ljust(_LABEL), style), text, hang=_LABEL)

    def _note(self, event: ev.Event, text: str, style: str) -> None:
        self._line(event, (text, style))

    def _line(self, event: ev.Event, *parts: Part, hang: int = 0) -> None:
        depth = self._frames.get(event.frame, (0, ""))[0]
        attempt = f"{event.in_attempt}│ " if self._is_parallel and event.in_attempt else ""
        self.screen.line(*parts, margin=attempt + "│ " * depth, hang=hang)
