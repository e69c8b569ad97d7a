"""What the model typed. A figure that it typed is a claim, and printing it back proves nothing."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple

from autoagent.core import events as ev
from autoagent.core.records import ToolCall
from autoagent.proof.claims.numbers import RUN, numerals_in, readings_of
from autoagent.proof.claims.quotations import letters_of
from autoagent.proof.evidence import RecordedCall

_MOST_PRINTED = 5_000
_ASSIGNMENT = re.compile(r"^[ \t]*(\w+)(?:\[[^\n]*\])?\s*\+?=(?!=)(.*(?:\n[ \t\])}].*)*)", re.M)
READS_MANY = re.compile(r"\b(?:grep|rg|find|glob|rglob|walk|listdir|iterdir)\b|\s\*(?:\.|\s*$)")
_NAME = re.compile(r"\w+")


class _Call(NamedTuple):
    step: int
    text: str
    file: str
    code: str


def values_in(text: str) -> Counter[float]:
    """Under every reading, since code and prose spell a number differently."""
    text = re.sub(r"(?<=\d)_(?=\d{3})", "", text)
    return Counter(
        value
        for run in RUN.findall(text)
        for value in {v for _, n in numerals_in(run, every_way=True) for v in values_of(n)}
    )


def values_of(numeral: str) -> set[float]:
    return {reading.value for reading in readings_of(numeral)}


class Typed:
    def __init__(self, events: Iterable[ev.Event]) -> None:
        self._calls = [
            _Call(event.step, text, _argument(call, "file"), _argument(call, "code"))
            for event in events
            if isinstance(event, ev.Replied)
            for call in event.calls
            if (text := "\n".join(_texts(call.args)))
        ]
        self._values = [values_in(call.text) for call in self._calls]
        self._first: dict[float, int] = {}
        self._at: dict[int, list[int]] = {}
        for number, (call, values) in enumerate(zip(self._calls, self._values, strict=True)):
            self._at.setdefault(call.step, []).append(number)
            for value in values:
                self._first.setdefault(value, call.step)

    @cached_property
    def text(self) -> str:
        return "\n".join(call.text for call in self._calls)

    @cached_property
    def _letters(self) -> list[str]:
        return [letters_of(call.text) for call in self._calls]

    def has(self, value: float, until: float = float("inf")) -> bool:
        """`until` is the last step that counts."""
        return self._first.get(float(f"{value:.12g}"), float("inf")) < until + 0.5

    def has_words(self, text: str, until: float = float("inf")) -> bool:
        letters, pairs = letters_of(text), zip(self._calls, self._letters, strict=True)
        return any(letters in typed for call, typed in pairs if call.step <= until)

    def repeated_in(self, printed: str, step: int, code: str) -> set[float]:
        """The values that are printed only among words that the model had typed with them.

        `code` printed them. A label of its own is no such word.
        """
        repeated: dict[float, bool] = {}
        own = letters_of(code)
        for run in islice(RUN.finditer(printed), _MOST_PRINTED):
            if values := {value for value in values_of(run[0]) if self.has(value, step - 1)}:
                before = printed[max(run.start() - 40, 0) : run.start()].rpartition("\n")[2]
                label = letters_of(re.sub(r"^\S+?:(?:\d+:)?", "", before))[-10:]
                after = letters_of(printed[run.end() : run.end() + 20].partition("\n")[0])[:6]
                said = label + run[0] if label else run[0] + after
                is_repeat = self.has_words(said, step - 1) and not (label and label in own)
                repeated |= {value: repeated.get(value, True) and is_repeat for value in values}
        return {value for value, is_repeat in repeated.items() if is_repeat}

    def literals(self, ran: RecordedCall, calls: Iterable[RecordedCall]) -> Counter[float]:
        """The numbers that reached a run of code from the model, and how often each was typed.

        They are in its own text, in a file or a variable that it names, or in a subtask's answer.
        """
        step, frame = ran.started.step, ran.started.frame
        own = "\n".join(self._calls[number].text for number in self._at.get(step, ())) or ran.text
        literals, used = values_in(own), set(_NAME.findall(own))
        # A later assignment replaces an earlier one.
        variables: dict[str, str] = {}
        for call, values in zip(self._calls, self._values, strict=True):
            if call.step < step and call.code:
                variables |= {n: v for n, v in _ASSIGNMENT.findall(call.code) if n in used}
            if call.step < step and call.file and names(own, call.file):
                literals += values
        assigned = {name for name, _ in _ASSIGNMENT.findall(own)}
        for name in variables.keys() - assigned:
            literals += values_in(variables[name])
        for other in calls:
            is_answer = other.started.frame != frame and other.result.name == "task_complete"
            if is_answer and other.position < ran.position and not other.started.from_code:
                literals += Counter(dict.fromkeys(values_in(other.text), 1_000))
            elif (
                other.started.step < step
                and other.result.changes
                and not other.started.args.get("file")
            ):
                made = (change.path for change in other.result.changes[:20])
                if any(names(own, path) for path in made):
                    for number in self._at.get(other.started.step, ()):
                        literals += self._values[number]
        return literals


def names(text: str, file: str) -> bool:
    path = PurePosixPath(file)
    by_stem = rf"(?i)\b(?:import|from|join)\s+\W?{re.escape(path.stem)}\b"  # Python and SQL.
    return path.name in text or f"*{path.suffix}" in text or bool(re.search(by_stem, text))


def _argument(call: ToolCall, name: str) -> str:
    aliases = (name, "filename", "path") if name == "file" else (name,)
    return next((value for n in aliases if isinstance(value := call.args.get(n), str)), "")


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
    elif value is not None:
        yield str(value)
