"""`agent`, by which code calls the agent that wrote it."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from .answers import Expected
from .channel import Channel, CommandError, to_json

_RECORDED_CHARACTERS = 100_000
_FAILURES_SHOWN = 20


class SubtaskError(CommandError):
    """A subtask ended without an answer."""


class Finished(BaseException):
    """Ends the cell that called `agent.finish`."""


class _Waiting:
    """A self-call that has not returned yet."""

    def __init__(self, expected: Expected) -> None:
        self.expected = expected
        self.handed: list[object] = []


class Agent:
    """Hands subtasks to fresh copies of the agent. Only their answers come back."""

    def __init__(self, channel: Channel) -> None:
        self._channel, self._workspace = channel, os.getcwd()
        self._waiting: list[_Waiting] = []
        self.results: list[Any] = []
        """The values of the latest `map`, with `None` for each subtask that failed."""

    def __repr__(self) -> str:
        return "<agent: run(task, return_type), map(tasks, return_type, files), finish(value)>"

    def run(self, task: str, return_type: Any = None) -> Any:
        """Have a subtask done, and return its answer: text, or a value of `return_type`."""
        if not isinstance(task, str):
            raise TypeError(f"task must be a str, not {type(task).__name__}.")
        with self._wait(Expected(return_type)) as waiting:
            expected = waiting.expected
            outcome = self._channel.request(
                op="run",
                task=task,
                answer_schema=expected.schema,
                object_type=expected.name if expected.needs_code else None,
            )
        if outcome["status"] != "completed":
            raise SubtaskError(f"The subtask ended as {_describe(outcome)}")
        return waiting.handed[-1] if waiting.handed else expected.parse(outcome["reason"])

    def map(
        self,
        tasks: Iterable[str] | str,
        return_type: Any = None,
        files: Iterable[str | os.PathLike[str]] | None = None,
    ) -> list[Any]:
        """Have subtasks done in parallel, and return their answers in order.

        They cannot change files or see variables. With `files`, each starts with its file read,
        and knows nothing else but its task, which may be one text for all. If any fails, this
        raises `SubtaskError`, and `agent.results` holds the answers of the others.
        """
        names = None if files is None else _file_names(files, self._workspace)
        if isinstance(tasks, str) and names is not None:
            tasks = [tasks] * len(names)
        tasks = tasks if isinstance(tasks, str) else list(tasks)
        if isinstance(tasks, str) or not all(isinstance(task, str) for task in tasks):
            raise TypeError("tasks must be a list of str, or with files= one str for all.")
        if names is not None and len(names) != len(tasks):
            raise ValueError(
                f"tasks has {len(tasks)} items and files has {len(names)}. "
                "Give one task for each file, or one str for all."
            )
        expected = Expected(return_type)
        if expected.needs_code:
            raise TypeError(
                f"agent.map returns JSON values only. Use agent.run for {expected.name}."
            )
        self.results = [None] * len(tasks)
        with self._wait(expected):
            outcomes = self._channel.request(
                op="map", tasks=tasks, files=names, answer_schema=expected.schema
            )
        failures = []
        for n, outcome in enumerate(outcomes):
            which = f"tasks[{n}] ({names[n]})" if names else f"tasks[{n}]"
            if outcome["status"] != "completed":
                failures.append(f"{which} ended as {_describe(outcome)}")
                continue
            try:
                self.results[n] = expected.parse(outcome["reason"])
            except Exception as error:  # A validator may raise anything, also the second time.
                failures.append(f"{which}: {error}")
        if failures:
            more = len(failures) - _FAILURES_SHOWN
            lines = failures[:_FAILURES_SHOWN] + ([f"... and {more} more"] if more > 0 else [])
            raise SubtaskError(
                f"{len(failures)} of {len(outcomes)} subtasks failed. agent.results holds the "
                "answers of the others, with None for these:\n" + "\n".join(lines)
            )
        return list(self.results)

    def finish(self, value: object) -> NoReturn:
        """End the subtask that you are working on, with `value` as its answer."""
        if not self._waiting:  # The caller is in another kernel, and checks the answer there.
            answer = value if isinstance(value, str) else to_json(value)
            self._channel.request(op="finish", answer=answer, handed_over=False)
            raise Finished
        waiting = self._waiting[-1]
        value = waiting.expected.check(value)
        self._channel.request(op="finish", answer=_for_the_record(value), handed_over=True)
        waiting.handed.append(value)
        raise Finished

    @contextmanager
    def _wait(self, expected: Expected) -> Iterator[_Waiting]:
        if threading.current_thread() is not threading.main_thread():
            raise RuntimeError("Self-calls cannot be made from a thread. Use agent.map(tasks).")
        self._waiting.append(_Waiting(expected))
        try:
            yield self._waiting[-1]
        finally:
            self._waiting.pop()


def objection(agent: Agent, answer: str) -> str | None:
    """Why the innermost waiting self-call cannot take this answer, if it cannot."""
    try:
        agent._waiting[-1].expected.parse(answer)
    except Exception as error:  # A model's own validator may raise anything.
        return str(error) or type(error).__name__
    return None


def _file_names(files: object, workspace: str) -> list[str]:
    """From the workspace. As for `open`, they are given from the code's own directory."""
    paths = list(files) if isinstance(files, Iterable) and not isinstance(files, str) else [None]
    if not all(isinstance(path, str | os.PathLike) and os.fspath(path) for path in paths):
        raise TypeError(
            'files must be a list of paths, one for each subtask, such as sorted(glob("*.pdf")).'
        )
    folder = "" if (here := os.getcwd()) == workspace else os.path.relpath(here, workspace)
    return [os.path.join(folder, os.fsdecode(path)) for path in paths if path]


def _describe(outcome: dict[str, str]) -> str:
    return f"{outcome['status']}: {outcome['reason']}"


def _for_the_record(value: object) -> str:
    try:
        text = value if isinstance(value, str) else to_json(value)
    except (TypeError, ValueError, RecursionError):
        text = f"<a {type(value).__name__}, handed back in code>"
    return text if len(text) <= _RECORDED_CHARACTERS else f"{text[:_RECORDED_CHARACTERS]}…"
