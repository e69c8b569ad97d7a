"""What the model typed into a script after reading the data, and so what must stay as it was."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import permutations

from autoagent.jobs.baseline import Hold
from autoagent.jobs.dates import DATE, MONTH, RELATIVE_TIME, spellings
from autoagent.jobs.lifting import occurrences
from autoagent.jobs.literals import NUMBER, SLOT, Literal, literals_in
from autoagent.jobs.script import words_in
from autoagent.jobs.shapes import Content, digest_of, keys_in

MOST_VALUES = 1_000
"""A column with more holds ids, and then any change to the data ends the hold."""
_NAMING_SHARE, _MOST_JOINED, _MOST_STATES = 0.7, 8, 8
_WELL_KNOWN = {"0", "1", "128", "255", "256", "365", "365.25", "512", "1024", "86400", "999"}
_UNITS = {"7", "12", "24", "52", "60", "360", "365", "3600", "86400", "1024", "1048576"}
_UNITS |= {str(10**power) for power in range(1, 13)}
_LABELS = {"total", "totals", "sum", "other", "all", "none", "unknown", "yes", "no", "n/a", "ok"}
STATUS = re.compile(
    r"\W*(?:done|ok|finished|saved|wrote|created|updated|merged|generated|printed|see)\b"
    r"|.*\b(?:written|saved|updated|created|generated|merged|complete[d]?|ready)\b",
    re.I,
)
_JUDGEMENT = re.compile(
    r"\b(?:rose|fell|grew|shrank|(?:in|de)creased|declined|improved|worsened|doubled|halved|stable"
    r"|steady|strong|weak|healthy|as expected|on track|(?:is|are|was|were|went) (?:up|down))\b",
    re.I,
)
_CELL = re.compile(r"(?<![\w$])\$?[A-Z]{1,2}\$?(\d+)(?![\w(])")
_FILE_NAME = re.compile(r"[\w./ -]+\.[a-z]{2,4}")
_MARKUP = re.compile(r"(?s)<(style|script)\b.*?</\1>|<[^<>\n]+>")


@dataclass(frozen=True)
class Facts:
    """What the model had before it, and what came out."""

    given: str
    """The user's words, and the files and pages whose change wakes the model in any case."""
    goals: str
    inputs: Mapping[str, Content]
    seen: str
    """What the steps before the last showed."""
    result: str
    """The text of all that the script wrote and printed."""
    outputs: Sequence[str]
    day: date
    has_read: bool

    @cached_property
    def given_words(self) -> set[str]:
        headers = (" ".join(grid.header) for c in self.inputs.values() for grid in c.grids)
        return words_in(f"{self.given} {' '.join(headers)}".replace("_", " "))

    @cached_property
    def seen_numbers(self) -> set[str]:
        texts = [self.seen.replace(",", " "), self.seen, *(c.text for c in self.inputs.values())]
        numbers = {word for word in words_in(" ".join(texts)) if word[0].isdigit()}
        fractions = [float(number) for number in numbers if "." in number][:50_000]
        return numbers | {_plain(f"{x:.{digits}f}") for x in fractions for digits in (1, 2)}

    @cached_property
    def result_words(self) -> set[str]:
        return words_in(self.result) | words_in(self.result.replace(",", " "))

    @cached_property
    def columns(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for grid in (grid for content in self.inputs.values() for grid in content.grids):
            for name, cells in grid.columns():
                found.setdefault(name, set()).update(cells)
        return found

    @cached_property
    def cells(self) -> dict[str, str]:
        """By each value, its column."""
        found = {c.strip().casefold(): n for n, cells in self.columns.items() for c in cells}
        labels = _LABELS | {name.casefold() for name in self.columns}
        return {cell: name for cell, name in found.items() if len(cell) > 1 and cell not in labels}

    @cached_property
    def row_counts(self) -> set[int]:
        counts = [grid.length for content in self.inputs.values() for grid in content.grids]
        counts += [len(c.text.splitlines()) for c in self.inputs.values() if not c.grids]
        return {*counts, sum(counts)} - {0, 1}

    def rows_with(self, column: str) -> int:
        grids = (grid for content in self.inputs.values() for grid in content.grids)
        return sum(len(grid.rows) for grid in grids if column in grid.header)

    def is_given(self, text: str) -> bool:
        return bool(occurrences(text.strip(), re.I).search(self.given))


def holds_in(programs: Mapping[str, str], facts: Facts) -> tuple[Hold, ...]:
    literals = [each for path, code in programs.items() for each in literals_in(path, code)]
    # "Top 5" and "over 500" only say what the code does.
    limits = {_plain(x.text) for x in literals if x.is_number and x.role not in ("value", "test")}
    limits |= {f"{float(x) * 100:g}" for x in limits if x.startswith("0.")}
    found = [*_picks(literals, facts), *_lookups(facts), *_markers(literals, facts)]
    for literal in literals:
        check = _of_number if literal.is_number else _of_text
        found += check(literal, facts, limits)
    if any(hold.on == "inputs" for hold in found) and RELATIVE_TIME.search(facts.goals):
        found.append(Hold(literal=next(h.literal for h in found if h.on == "inputs"), on="day"))
    return tuple(dict.fromkeys(found))


def _picks(literals: Sequence[Literal], facts: Facts) -> Iterator[Hold]:
    """Some values of a column that names things, as the model chose them by eye."""
    texts = {each.text.strip().casefold(): each.text for each in literals if each.role == "test"}
    for cell, text in texts.items():
        if (column := facts.cells.get(cell)) is None or facts.is_given(text):
            continue
        rows = facts.rows_with(column)
        values = {value.strip().casefold() for value in facts.columns[column]}
        if len(values) > max(rows * _NAMING_SHARE, 3) and not values <= texts.keys():
            yield Hold(literal=text, on="inputs")


def _markers(literals: Sequence[Literal], facts: Facts) -> Iterator[Hold]:
    """The words before a pattern's group, by which it finds a value in each of several texts."""
    texts = [content.text for content in facts.inputs.values() if not content.grids]
    for literal in (each for each in literals if each.role == "test" and texts):
        found = re.search(r"(?<![\\\w])([^\W\d]{3,}(?: [^\W\d]+)*)[^()|]{0,12}\(", literal.text)
        if found and all(found[1] in text for text in texts):
            yield Hold(literal=found[1], on="marker")


def _lookups(facts: Facts) -> Iterator[Hold]:
    """A column whose values another input lists. A join drops those that it comes to lack."""
    tables = list(facts.inputs.items())[:_MOST_JOINED]
    for (_, content), (path, other) in permutations(tables, 2):
        headers = [tuple(grid.header) for grid in other.grids]
        for grid in (
            grid for grid in content.grids if headers and tuple(grid.header) not in headers
        ):
            for name, cells in grid.columns():
                is_key = any(name in h for h in headers) or not any(map(NUMBER.fullmatch, cells))
                if len(cells) > 1 and is_key and cells <= keys_in(other):
                    yield Hold(literal=path, on="lookup", column=name)


def _plain(number: str) -> str:
    number = number.replace(",", "")
    return number.rstrip("0").rstrip(".") if "." in number else number


def _is_figure(number: str, facts: Facts) -> bool:
    """Too exact to be a rule of thumb, and the model had seen it."""
    is_exact = len(number.replace(".", "").strip("0")) >= 3
    return is_exact and number in facts.seen_numbers and number not in _WELL_KNOWN


def _of_number(literal: Literal, facts: Facts, limits: set[str]) -> Iterator[Hold]:
    number, role = _plain(literal.text), literal.role
    if number in facts.given_words or number in ("0", "1"):
        return
    if role == "row":
        yield Hold(literal=literal.text, on="inputs")
    elif role == "count" and number.isdigit() and _is_last_row(int(number), facts, 2):
        yield Hold(literal=literal.text, on="rows")
    elif role == "divisor" and number.isdigit() and number != "2" and number not in _UNITS:
        yield Hold(
            literal=literal.text, on="rows" if _is_last_row(int(number), facts, 0) else "inputs"
        )
    elif role == "divisor" and number != "2" and float(number) in facts.row_counts:
        yield Hold(literal=literal.text, on="rows")
    elif number == str(facts.day.year):
        yield Hold(literal=literal.text, on="year")
    elif role == "test" and number in facts.cells:
        yield _on_values(literal.text, facts)
    elif _is_figure(number, facts) or (role == "value" and number in facts.result_words):
        yield Hold(literal=literal.text, on="inputs")


def _is_last_row(number: int, facts: Facts, beyond: int) -> bool:
    return any(0 <= number - count <= beyond for count in facts.row_counts)


def _on_values(text: str, facts: Facts) -> Hold:
    column = facts.cells[text.strip().casefold()] if not NUMBER.fullmatch(text) else ""
    column = column or facts.cells.get(_plain(text)) or facts.cells[text]
    if len(values := facts.columns[column]) > MOST_VALUES:
        return Hold(literal=text, on="inputs")
    known = tuple(sorted(digest_of(value)[:8] for value in values))
    # A new state may mean what the goal's does. A new customer is not the one that it names.
    is_open = len(values) > min(facts.rows_with(column) * _NAMING_SHARE, _MOST_STATES)
    on = "spelling" if facts.is_given(text) and is_open else "values"
    return Hold.model_validate({"literal": text, "on": on, "column": column, "known": known})


def _of_text(literal: Literal, facts: Facts, limits: set[str]) -> Iterator[Hold]:
    text, role = literal.text, literal.role
    if role == "row" or (role == "pick" and text.strip().casefold() in facts.cells):
        yield from [] if facts.is_given(text) else [Hold(literal=text, on="inputs")]
        return
    if role == "list":
        numbers = [_plain(number) for number in text.split()]
        own = [n for n in numbers if n not in facts.given_words and n not in ("0", "1", "2", "3")]
        if len(own) > 1 and facts.seen_numbers.issuperset(numbers):
            yield Hold(literal=own[0], on="inputs")
        return
    if _FILE_NAME.fullmatch(text) and not any(text in path for path in facts.outputs):
        return  # An input's name. What the script fails to read is seen.
    yield from _dates(text, facts)
    if text.startswith("=") or re.fullmatch(r"(?:[\w ']+!)?[A-Z$]+[\d$]+(?::[A-Z$]+\d+)?", text):
        rows = [int(row) for row in _CELL.findall(text)]
        if any(row > 2 and _is_last_row(row, facts, 3) for row in rows):
            yield Hold(literal=text.split(SLOT)[0], on="rows")
        return
    if text.strip().casefold() in facts.cells and role != "value" and role != "typed":
        yield _on_values(text, facts)
    elif role == "test" and (listed := _values_listed(text, facts)):
        yield _on_values(listed[0], facts)
    elif role == "typed" and words_in(_MARKUP.sub("", text)) - facts.given_words and facts.has_read:
        yield Hold(literal=text.strip().split("\n")[0].split(SLOT)[0][:80], on="inputs")
    elif role not in ("test", "limit"):
        is_rows = text.count("\n") > 1 and role == "other"
        for line in _MARKUP.sub("\n", text).splitlines():
            if typed := _typed_in(line, literal, facts, limits, is_data=is_rows):
                yield Hold(literal=typed[:80], on="inputs")


def _values_listed(text: str, facts: Facts) -> list[str]:
    """As in "North South".split(), or in the patterns "^(paid|open)$" and ",yes"."""
    for separator in (r"[|,;]", r"[|,;\s]"):
        parts = list(filter(None, (part.strip(" ^$()") for part in re.split(separator, text))))
        found = [p for p in parts if p.casefold() in facts.cells and not NUMBER.fullmatch(p)]
        if len(found) > 1 or (found and found == parts):
            return found
    return []


def _dates(text: str, facts: Facts) -> Iterator[Hold]:
    found = DATE.findall(text) or (MONTH.findall(text) if len(MONTH.findall(text)) == 1 else [])
    for written in (each for each in found if not facts.is_given(each)):
        is_in_data = any(written in c.text or written in path for path, c in facts.inputs.items())
        yield Hold(literal=written, on="inputs")
        if written in spellings(facts.day) or not is_in_data:
            yield Hold(literal=written, on="day")


def _typed_in(
    line: str, literal: Literal, facts: Facts, limits: set[str], *, is_data: bool
) -> str | None:
    """A part of the line that states a finding, and that the result shows."""
    for piece in filter(None, (piece.strip() for piece in line.split(SLOT))):
        is_name = any(piece in path for path in facts.outputs)
        if not (is_name or is_data or _shows(piece, facts)):
            continue
        bare = re.sub(r"^\W*\d+[.)] ", "", piece.replace("_", " ") if is_name else piece)
        numbers = re.findall(r"\d+", bare) if is_name else NUMBER.findall(bare)
        own = {_plain(number) for number in numbers} - facts.given_words - limits - {"0", "1"}
        if own & facts.seen_numbers if is_data else own and not literal.is_conditional:
            return piece
        judged = words_in(" ".join(_JUDGEMENT.findall(piece))) - facts.given_words
        if judged and facts.has_read and not (literal.is_conditional or piece.endswith(":")):
            return piece
        words = re.findall(r"[\w'-]+", piece.casefold())
        phrases = (" ".join(words[at : at + n]) for n in (1, 2, 3) for at in range(len(words)))
        named = [each for each in phrases if each in facts.cells and not each.isdigit()]
        # "north" in a sentence may be a plain word. "North" as the data spells it is not.
        is_finding = any(
            cell in piece and not facts.is_given(cell)
            for each in named
            for cell in facts.columns[facts.cells[each]]
            if cell.strip().casefold() == each
        )
        if is_finding and not literal.is_conditional:
            return piece
    if facts.has_read and not literal.is_conditional:
        sentences = re.split(r"(?<=[.!?。])\s+", line.strip())
        return next((s for s in sentences if _is_prose(s, facts) and _shows(s, facts)), None)
    return None


def _shows(piece: str, facts: Facts) -> bool:
    return piece in facts.result or piece.replace(",", "\t") in facts.result


def _is_prose(sentence: str, facts: Facts) -> bool:
    """A statement, and not a heading, a label or a word on what was saved."""
    if SLOT in sentence or sentence.startswith(("#", "|")) or sentence.endswith(":"):
        return False
    words, own = sentence.split(), words_in(sentence) - facts.given_words
    is_statement = len(words) >= 2 and (sentence[-1] in ".!" or ": " in sentence)
    if sentence.endswith("。"):
        return True
    is_status = STATUS.match(sentence) and len(words) <= 8
    return bool(own) and not is_status and (is_statement or len(words) >= 6)
