"""What a comparison finds, and the words for it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, get_args

from autoagent.core.text import count_of, listed, without_cut_words

HEADER_AGAIN, EMPTIED = "repeated header", "all its rows"
NO_DIFFERENCE = " No cell, paragraph or kind of part differs."
MAX_LINES = 2_000
MAX_TABLE_BYTES = 10_000_000
"""Of a larger CSV file, only this much of the start is compared."""
MAX_CELLS = 500_000
_EXAMPLES = 3

Way = Literal[
    "file", "section", "end", "formula", "reference", "value", "part", "removed", "format", "look"
]
"""The gravest first. A `section` is a sheet or a slide, and the `end` is a table's last rows. What
is `removed` went with its paragraph or its shape. A `format` is a text's, and a `look` a cell's."""
GOES_WITH = {
    **dict.fromkeys(("chart line or bar", "trend line", "chart theme"), "chart"),
    "automatic chart title": "chart",
    **dict.fromkeys(("comment thread", "comment format"), "comment"),
    "table column name": "table",
    "control setting": "control",
    "data bar setting": "conditional format",
}


@dataclass
class Loss:
    """Things of one kind that are gone from one place."""

    way: Way
    kind: str
    place: str = ""
    count: int = 1
    unit: str = ""
    """What is counted, if that is not `kind` itself."""
    examples: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    """What a step would spell out if it meant this: the new values, the cells or the sheet."""
    column: str = ""
    """For values: the heading."""
    source: str = ""
    """For a new file: the one that had it."""

    @property
    def key(self) -> str:
        return f"{self.kind}/{self.place}"

    def __str__(self) -> str:
        counted = count_of(self.count, self.unit or self.kind)
        text = f"{self.kind} in {counted}" if self.unit else counted
        text = self.kind if self.way in ("file", "section") else text
        text += f" {'of' if self.unit else 'in'} {self.place}" if self.place else ""
        return f"{text} ({', '.join(self.examples)})" if self.examples else text


class Losses(dict[tuple[str, str], Loss]):
    def add(self, loss: Loss) -> None:
        known = self.setdefault((loss.way, loss.key), loss)
        if known is not loss:
            known.count += loss.count
            known.examples = list(dict.fromkeys(known.examples + loss.examples))[:_EXAMPLES]
            known.names += loss.names if len(known.names) < 100 else []


@dataclass
class Comparison:
    lines: list[str] = field(default_factory=list)
    """In the manner of a unified diff, without its head."""
    losses: Losses = field(default_factory=Losses)
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By a noun and what befell it, as in ("row", "removed")."""
    examples: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    """Of what went or came."""
    remarks: list[str] = field(default_factory=list)
    """What else a writer may not have meant, such as another separator."""
    left_out: int = 0
    _heading: str = ""

    def under(self, heading: str) -> None:
        """The next line, if there is one, opens a hunk of this name."""
        self._heading = f"@@ {short(heading, 80)} @@"

    def show(self, *lines: str) -> None:
        if len(self.lines) >= MAX_LINES:
            self.left_out += len(lines)
            return
        self.lines += [self._heading, *lines] if self._heading else lines
        self._heading = ""

    def count(self, noun: str, fate: str, example: str = "") -> None:
        self.counts[noun, fate] += 1
        if example and len(known := self.examples.setdefault((noun, fate), [])) < _EXAMPLES:
            known.append(short(example, 120))

    @property
    def summary(self) -> str:
        counts = (f"{count_of(n, noun)} {fate}" for (noun, fate), n in self.counts.items())
        return ", ".join([*counts, *self.remarks])

    @property
    def news(self) -> list[str]:
        """What went and came, with the first few of each."""
        return [
            f"{count_of(self.counts[noun, fate], noun)} {fate}: {'; '.join(examples)}"
            + ("; …" if self.counts[noun, fate] > len(examples) else "")
            for (noun, fate), examples in self.examples.items()
        ] + self.remarks


def in_words(losses: Iterable[Loss], most: int = 12) -> str:
    losses = sorted(losses, key=lambda loss: get_args(Way).index(loss.way))
    known = {(loss.kind, loss.place) for loss in losses}
    return listed([str(x) for x in losses if (GOES_WITH.get(x.kind), x.place) not in known], most)


def short(text: str, limit: int) -> str:
    """On one line. It is cut between words, as half of a secret would not be masked."""
    if len(text) > limit:
        head = text[:limit]
        text = (without_cut_words(f" {head}", "")[0][1:] if head.isascii() else head) + "…"
    return text if text.isprintable() else "⏎".join(text.replace("\t", "⇥").splitlines())


def quoted(value: str) -> str:
    """A cell's text, in quotes if it could not be seen without them."""
    text = short(value, 200)
    return text if value and value == value.strip() else f'"{text}"'
