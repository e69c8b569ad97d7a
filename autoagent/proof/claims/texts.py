"""A text that a claim may rest on, and finding a figure in many of them."""

import csv
import io
import math
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from operator import itemgetter
from typing import Literal, NamedTuple

from autoagent.documents.delimited import delimiter_of
from autoagent.proof.claims.numbers import (
    RUN,
    Number,
    decimal_mark,
    number_at,
    numerals_in,
    readings_of,
    stated_scales,
)

EXCERPT_SIDE = 110
_ADDRESS = re.compile(r"\]\([^()\s]*\)|https?://[^\s<>\"'()\[\]|,]+")
_SAMPLE = 200_000
_HEADER = 1_000
_MOST_FOUND = 100


@dataclass(eq=False)
class Text:
    name: str
    """An address, a file's name, "the goals", or a step."""
    content: str
    kind: Literal["source", "goals", "output"] = "source"
    step: int | None = None
    is_table: bool = False
    is_echo: Callable[[str], bool] = lambda numeral: False
    """Whether a numeral in it may only repeat what the model typed."""
    code: str = ""
    """What printed it."""
    _stated: dict[int, set[float]] = field(default_factory=dict)
    _counts: dict[str, int] = field(default_factory=dict)

    @cached_property
    def text(self) -> str:
        """An address's digits are no figures, and it would split a quotation."""
        text = self.content
        if self.name.lower().endswith(".csv") and self.kind == "source" and self.step:
            with suppress(csv.Error):  # Otherwise 120,450 would be one number.
                lines = io.StringIO(text, newline="").readlines() or [""]
                rows = csv.reader(lines, delimiter=delimiter_of(lines))
                text = "\n".join(map(" | ".join, rows))
        if "://" not in text and "](" not in text:
            return text
        return _ADDRESS.sub(lambda found: "]" * (found[0][0] == "]"), text)

    @cached_property
    def mark(self) -> str:
        if self.kind == "output" and "," not in self.text:
            return "."
        return decimal_mark(self.text, is_prose=self.kind != "output" and not self.is_table)

    def stated(self, at: int) -> set[float]:
        """The scales that a header, a caption or the code gives to the numbers there."""
        block = 0 if self.is_table else at // _HEADER
        if block not in self._stated:
            above = self.text[max(block - 2, 0) * _HEADER : (block + 1) * _HEADER]
            self._stated[block] = stated_scales(f"{self.text[:300]}\n{above}\n{self.code}")
        return self._stated[block]

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """Where each numeral stands."""
        places = defaultdict(list)
        for run in RUN.finditer(self.text):
            places[run[0]].append(run.start())
        for joined in [run for run in places if " " in run or "," in run]:
            for offset, numeral in numerals_in(
                joined, every_way=self.is_table or self.kind == "output"
            ):
                if numeral != joined:
                    places[numeral] += [start + offset for start in places[joined]]
        return places

    @cached_property
    def values(self) -> list[tuple[float, "Text", str]]:
        """Each numeral by its value, in order."""
        mark = self.mark
        values = [(r.value, self, n) for n in self.places for r in readings_of(n, mark)]
        return sorted(values, key=itemgetter(0))

    @cached_property
    def lowered(self) -> str:
        return self.text.lower()

    def count(self, stem: str) -> int:
        if stem not in self._counts:
            self._counts[stem] = self.lowered.count(stem, 0, _SAMPLE)
        return self._counts[stem]

    def excerpt(self, start: int, end: int) -> tuple[str, tuple[int, int]]:
        """The passage around a span, on one line, and where the span is in it."""
        text, first, last = self.text, max(start - EXCERPT_SIDE, 0), end + EXCERPT_SIDE
        head, tail = text[first:start], text[end:last]
        if "\n\n" in head or (self.is_data(start) and "\n" in head):
            head = re.split("\n" if self.is_data(start) else "\n\n", head)[-1]
        elif first:
            head = "…" + re.sub(r"^[!-~]{1,20} ", "", head)
        if "\n\n" in tail or (self.is_data(start) and "\n" in tail):
            tail = re.split("\n" if self.is_data(start) else "\n\n", tail)[0]
        elif last < len(text):
            tail = re.sub(r" [!-~]{1,20}$", "", tail) + "…"
        head, own, tail = (re.sub(r"\s+", " ", part) for part in (head, text[start:end], tail))
        head = head.lstrip()
        return f"{head}{own}{tail.rstrip()}", (len(head), len(head) + len(own))

    def with_value(self, value: float) -> Iterator["Found"]:
        return islice(Index([self]).between(value * (1 - 1e-9), value * (1 + 1e-9)), 10)

    def numbers(self, start: int, end: int) -> Iterator["Found"]:
        """Those in a stretch, which may begin and end inside one."""
        for run in RUN.finditer(self.text, max(start - 20, 0), end + 20):
            for offset, numeral in numerals_in(run[0], every_way=False):
                if start <= (at := run.start() + offset) < end and not self.is_echo(numeral):
                    yield Found(self, number_at(self.text, at, numeral, self.mark))

    def is_data(self, at: int) -> bool:
        """There, a number's unit and scale may stand somewhere else, as in a header."""
        if self.is_table or self.kind == "output":
            return True
        line = self.text[max(at - 60, 0) : at].rpartition("\n")[2]
        if re.fullmatch(r"\W*", line) and re.match(
            r"[\d.,]+\d[ \t]*(?:\n|$)", self.text[at : at + 30]
        ):
            return True  # It is alone on its line.
        return bool(re.search(r'\||\t|<td|"\s?:\s?"?$|[\d"][,;]\s?-?$', line))


class Found(NamedTuple):
    text: Text
    number: Number


class Index:
    """The numerals of some texts, by value."""

    def __init__(self, texts: Sequence[Text]) -> None:
        self.texts = texts
        self._entries = (
            texts[0].values
            if len(texts) == 1
            else sorted(chain.from_iterable(text.values for text in texts), key=itemgetter(0))
        )

    def _place(self, value: float) -> int:
        return bisect_left(self._entries, value, key=itemgetter(0))

    def chance(self, value: float, width: float) -> float:
        """How many of its numbers would lie that near to any such value."""
        around = self._place(value * 2) - self._place(value / 2)
        return (around - 1) * width / math.log(4)

    def between(self, low: float, high: float, stems: Collection[str] = ()) -> Iterator[Found]:
        """Some of those in that range: first those among these words, then those in its middle."""
        places = list(islice(self._places(low, high), _MOST_FOUND))
        if stems and len(places) > 1:
            longest = sorted(stems, key=lambda stem: (-len(stem), stem))[:8]

            def shared(place: tuple[Text, int, str]) -> int:
                near = place[0].text[max(place[1] - EXCERPT_SIDE, 0) : place[1] + EXCERPT_SIDE]
                return sum(map(near.lower().__contains__, longest))

            places.sort(key=shared, reverse=True)
        for text, start, numeral in places:
            yield Found(text, number_at(text.text, start, numeral, text.mark))

    def _places(self, low: float, high: float) -> Iterator[tuple[Text, int, str]]:
        entries, middle = self._entries, (low + high) / 2
        first, last = self._place(low), bisect_right(entries, high, key=itemgetter(0))
        left = right = self._place(middle)
        while left > first or right < last:
            if right >= last or (
                left > first and middle * 2 < entries[left - 1][0] + entries[right][0]
            ):
                _, text, numeral = entries[left := left - 1]
            else:
                (_, text, numeral), right = entries[right], right + 1
            if not text.is_echo(numeral):
                yield from ((text, start, numeral) for start in text.places[numeral])
