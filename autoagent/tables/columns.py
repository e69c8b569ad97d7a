"""A column's type, from its cells. What they leave open is named, and never guessed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from autoagent.core.text import listed, without_cut_words
from autoagent.tables.cells import (
    LOOKALIKES,
    SPACES,
    WIDE,
    Clock,
    Reading,
    Truth,
    is_missing,
    plain,
    replaced,
)
from autoagent.tables.dates import (
    DAY_FIRST,
    MONTH_FIRST,
    ORDERS,
    YEAR_FIRST,
    Moment,
    Serial,
    formats_of,
)
from autoagent.tables.names import distinct, literal, plain_name
from autoagent.tables.numbers import Number, is_code, parts_of, points_for

AS_WRITTEN, AS_NUMBER, AS_DATE = "as_written", "as_number", "as_date"
POINTS = {".": "decimal_point", ",": "decimal_comma"}
WAYS = (*ORDERS, *POINTS.values())
READERS = (AS_NUMBER, AS_DATE, *WAYS)
"""The functions by which a statement says how to read a column."""
_SHAPE = str.maketrans("23456789", "11111111")
_ALIKE = SPACES | WIDE | {"’": "'"}
_TIDY = str.maketrans(_ALIKE)
_CODE_NAME = re.compile(
    r"(^|_)(id|code|zip|postcode|phone|tel|mobile|version|section|sku)(_(number|no|nr|\d+))?$"
)
_PREFIXED = re.compile(r"\+\d{5,}")
_QUANTITY = re.compile(r"\W{0,2}\d[\d.,:]* ?[A-Za-z]{0,3}\W?")
_MONTH = re.compile(
    r"(?i)(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*\W+\d+|\d\d?[-/.]\d{4}"
    r"|\d\d?\.?[ -](de )?[^\W\d]{3,}\.?[ -](de )?\d{4}"  # A day, with its month in any language.
)
_DATE_NAME = re.compile(r"(^|_)(date|datum|fecha|dob)(_|$)")
_TOKEN = re.compile(r"(?=.*\d)(?=.*[a-z]\d*[A-Z])[\w+/=-]+", re.A)
_POINTED = re.compile(r"-?\d+\.\d{3}")
_ORDERED = ("%d/%m", "%m/%d", "%d-%m", "%m-%d")
_SHOWN_CHARACTERS = 40


def tidy(cell: str) -> str:
    """Text as it is compared. `Column.value` does the same in SQL."""
    return unicodedata.normalize("NFC", re.sub(" +", " ", cell.translate(_TIDY)).strip(" "))


def short(cell: str) -> str:
    """Cut between words, since half a key would not be masked."""
    if len(cell) > _SHOWN_CHARACTERS:
        cell = without_cut_words(" " + cell[:_SHOWN_CHARACTERS], "")[0] + "…"
    return " ".join(cell.split())


def _some(cells: Sequence[str]) -> str:
    return listed([literal(short(cell)) for cell in cells], 3)


@dataclass(eq=False)
class Column:
    name: str
    header: str
    position: int
    """In its row, from 0."""
    cells: Counter[str]
    """Those that were seen, as written."""
    reading: Reading | None = None
    """`None` for text."""
    choices: dict[str, Reading] = field(default_factory=dict)
    """If the cells fit no reading or several: those that a statement may ask for."""
    notes: list[str] = field(default_factory=list)
    """What was assumed. With `choices`, the first says why there are any."""
    stored_texts: set[str] | None = None
    """In a sheet, the cells that are not stored as numbers or dates."""

    @cached_property
    def is_stored_as_text(self) -> bool:
        """Whole numbers that a sheet holds as text, such as postcodes."""
        is_text = self.stored_texts is not None and self.stored_texts >= self.cells.keys()
        return is_text and bool(self.texts) and all(map(str.isdigit, self.texts))

    @cached_property
    def sorts_wrongly(self) -> bool:
        """Text that stands for amounts or months, where 9 would come after 10."""
        if self.reading or len(self.texts) < 2:
            return False
        if all(map(_MONTH.fullmatch, self.texts)):
            return True
        is_even = len({re.sub(r"\d", "1", shape) for shape in self.shapes}) == 1
        return not is_even and all(map(_QUANTITY.fullmatch, self.shapes))

    @cached_property
    def twins(self) -> list[str]:
        """Numbers that differ only in their last zeros, as the releases 1.1 and 1.10 do."""
        is_number = isinstance(self.reading, Number) and self.reading.point == "."
        long = (t for t in self.texts if is_number and t[-1] == "0" and "." in t[:-2])
        return [each for t in long if t[:-1] in self.texts for each in (t[:-1], t)]

    def read_as(self, way: str) -> Reading | None:
        """The reading that one of `WAYS` asks for, if all cells fit it."""
        point = next((mark for mark, name in POINTS.items() if name == way), None)
        reading = Number.of(point, self.shapes) if point else Moment.of(way, self.texts)
        is_stored = self.stored_texts is not None and any(
            "." in cell for cell in self.cells.keys() - self.stored_texts
        )
        fits = all(map(reading.fits, self.shapes if point else self.texts))
        return reading if fits and not (point == "," and is_stored) else None

    @cached_property
    def texts(self) -> Counter[str]:
        """The cells that may be values, made plain."""
        texts: Counter[str] = Counter()
        for cell, count in self.cells.items():
            if not is_missing(text := plain(cell)):
                texts[text] += count
        return texts

    @cached_property
    def shapes(self) -> list[str]:
        """Numbers that differ only in their digits need one look. The commonest comes first."""
        shapes: Counter[str] = Counter()
        for text, count in self.texts.items():
            shapes[text.translate(_SHAPE)] += count
        return [shape for shape, _ in shapes.most_common()]

    @cached_property
    def gaps(self) -> list[str]:
        """The cells that stand for no value."""
        return [cell for cell in self.cells if cell and plain(cell) not in self.texts]

    @cached_property
    def keeps_case(self) -> bool:
        """In keys such as aB3x, case tells two apart."""
        return 2 * sum(bool(_TOKEN.fullmatch(text)) for text in self.texts) > len(self.texts)

    @property
    def label(self) -> str:
        if not self.reading:
            return "text"
        units = self.reading.units if isinstance(self.reading, Number) else []
        kind = "timestamp" if self.reading.type == "TIMESTAMP" else self.reading.kind
        return f"{kind} in {units[0]}" if units else kind

    @property
    def written(self) -> str:
        """The SQL of the cell in the table of raw cells."""
        return f"c{self.position}"

    def read(self, reading: Reading, cell: str) -> str:
        seen = {*"".join(self.cells)}
        cell = replaced(cell, {old: new for old, new in LOOKALIKES.items() if old in seen})
        has_spaces = any(text[:1].isspace() or text[-1:].isspace() for text in self.cells)
        return reading.sql(f"trim({cell})" if has_spaces else cell)

    def is_unread(self, reading: Reading) -> str:
        """The SQL that finds the cells of which those seen gave no idea."""
        return f"({self.read(reading, self.written)}) IS NULL AND NOT {self._is_gap}"

    @property
    def _is_gap(self) -> str:
        return f"coalesce({self.written}, '') IN ({', '.join(map(literal, ['', *self.gaps]))})"

    def value(self, alarm: str) -> str:
        """The SQL of the typed cell. It is `alarm` for one that does not fit."""
        cell = self.written
        if self.reading:
            otherwise = f"CASE WHEN NOT {self._is_gap} THEN {alarm} END"
            return f"coalesce({self.read(self.reading, cell)}, {otherwise})"
        odd = _ALIKE
        mapped = f"translate({cell}, {literal(''.join(odd))}, {literal(''.join(odd.values()))})"
        tidied = f"nullif(nfc_normalize(trim(regexp_replace({mapped}, '  +', ' ', 'g'))), '')"
        # Tidying takes many times as long as finding that there is no need.
        stray = f"contains({cell}, ' ')"
        if any(" " in text for text in self.cells):
            stray = f"prefix({cell}, ' ') OR suffix({cell}, ' ') OR contains({cell}, '  ')"
        is_neat = f"strlen({cell}) = length({cell}) AND NOT ({stray} OR contains({cell}, '\t'))"
        signs = literal(f"^ | $|  |[{''.join(odd)}]")
        text = (
            f"CASE WHEN {is_neat} THEN {cell} WHEN regexp_matches({cell}, {signs}) THEN {tidied} "
            f"ELSE nfc_normalize({cell}) END"
        )
        return text if self.keeps_case else f"({text}) COLLATE NOCASE"


def typed_columns(
    headers: dict[int, str],
    cells: dict[int, Counter[str]],
    point: Callable[[Column], str],
    ways: dict[int, str],
    texts: dict[int, set[str]] | None,
) -> list[Column]:
    """`point` gives the decimal mark that the kind of file implies for a column, if any.

    `ways` are the readings that a statement asks for, and `texts` a sheet's `stored_texts`.
    """
    names = distinct(plain_name(text) or f"column_{at + 1}" for at, text in headers.items())
    columns = [
        Column(name, header, at, cells[at], stored_texts=texts[at] if texts else None)
        for name, (at, header) in zip(names, headers.items(), strict=True)
    ]
    for column in columns:
        _find_reading(column)
    # One table is written one way, so a column that leaves no doubt settles the others.
    shown = {way for column in columns if (way := _way_shown(column))}
    shown -= {*POINTS.values()} if texts else set()  # Stored numbers have no mark of their own.
    for column in columns:
        _follow(column, shown, POINTS.get(point(column)))
        if (way := ways.get(column.position)) and (reading := column.read_as(way)):
            column.reading, column.choices, column.notes = reading, {}, []
        column.notes += _assumed(column) if column.reading else _spellings(column)
    return columns


def _follow(column: Column, shown: set[str], implied: str | None) -> None:
    if isinstance(number := column.reading, Number):
        if not _way_shown(column) and shown & {*POINTS.values()} == {POINTS[","]}:
            column.reading = Number(",", number.forms)  # For the decimals that an edit brings.
        rivals = [text for text in column.texts if number.point == "," and _POINTED.fullmatch(text)]
        if rivals and implied == POINTS["."]:
            column.reading = None
            column.choices = {way: Number.of(mark, column.shapes) for mark, way in POINTS.items()}
            column.notes.append(_doubt(column, f"has decimal commas, but also {_some(rivals[:1])}"))
    elif len(ways := (shown | {implied or ""}) & {*column.choices}) == 1:
        reading = column.choices[way := ways.pop()]
        if all(map(reading.fits, column.texts)):
            name, others = column.name, [other for other in column.choices if other != way]
            column.reading, column.choices, column.notes = reading, {}, []
            if column.stored_texts is None or any(map(_has_two_values, column.stored_texts)):
                why = "like the other columns" if way in shown else "as is usual in such a file"
                cures = " or ".join(f"{other}({name})" for other in others)
                column.notes.append(
                    f"{name} can be read in several ways, and is taken as {way}({name}), {why}. "
                    f"If that is wrong, write {cures}."
                )


def _doubt(column: Column, why: str) -> str:
    cures = " or ".join(f"{way}({column.name})" for way in column.choices)
    return f"{column.name} {why}. To use its values, write {cures}, and say which in your answer."


def _find_reading(column: Column) -> None:
    texts, shapes = column.texts, column.shapes
    if not texts or any(map(is_code, shapes)) or all(map(_PREFIXED.fullmatch, shapes)):
        return
    first = next(iter(texts))
    simple = [Truth(first), Clock(first.count(":") > 1)]
    for reading in [*simple, *([Serial()] if _DATE_NAME.search(column.name) else [])]:
        if all(map(reading.fits, texts)):
            column.reading = reading
            return
    numbers = {name: Number.of(point, shapes) for point, name in POINTS.items()}
    if _CODE_NAME.search(column.name) and not all(re.fullmatch(r"\d+(\.0)?", s) for s in shapes):
        numbers = {}
    unread = {name: _misfits(column, number, _SHAPE) for name, number in numbers.items()}
    if _settle(column, dict(numbers), unread, AS_NUMBER):
        _check_units(column)
        return
    if any(char.isdigit() for shape in shapes[:3] for char in shape):
        if all(formats_of(text).get(YEAR_FIRST, "").startswith("%y-") for text in texts):
            # Between hyphens, the year is as often first as last.
            found = {order: each for order in ORDERS if (each := column.read_as(order))}
            if len(found) == 1:
                column.reading = found[YEAR_FIRST]
            else:
                column.choices = found
                column.notes.append(
                    _doubt(column, f"is ambiguous: {_some([first])} may start with its year")
                )
            return
        moments = {order: Moment.of(order, texts) for order in (DAY_FIRST, MONTH_FIRST)}
        unread = {order: _misfits(column, moment, {}) for order, moment in moments.items()}
        _settle(column, dict(moments), unread, AS_DATE)


def _misfits(column: Column, reading: Reading, shape: dict[int, int]) -> list[str]:
    bad = {text for text in (column.shapes if shape else column.texts) if not reading.fits(text)}
    return [text for text in column.texts if text.translate(shape) in bad] if bad else []


def _settle(
    column: Column, readings: dict[str, Reading], unread: dict[str, list[str]], lenient: str
) -> bool:
    """Choose between two readings. False if the column is not of their kind."""
    if not readings:
        return False
    best, other = sorted(readings, key=lambda name: len(unread[name]))
    odd = unread[best]
    neither = {*odd} & {*unread[other]}
    if 2 * sum(column.texts[text] for text in neither) >= column.texts.total():
        return False
    name, kind = column.name, readings[best].kind
    both = (text for text in column.texts if text not in odd and _has_two_values(text))
    doubtful = next(both, None) if len(odd) == len(unread[other]) else None
    if rivals := [text for text in odd if text not in neither]:
        others = [text for text in unread[other] if text not in neither]
        why = f"mixes two ways of writing, as in {_some(rivals[:1])} and {_some(others[:1])}"
    elif doubtful:
        why = f"is ambiguous: {_some([doubtful])} can be read in two ways"
    elif odd:
        column.choices = {lenient: readings[best]}
        column.notes.append(
            f"{name} is text, since it holds {_some(odd)} among its {kind}s. To compute with it, "
            f"write {lenient}({name}), which leaves such cells out."
        )
        return True
    else:
        column.reading = readings[best]
        return True
    column.choices = readings
    rest = f" Either leaves out what does not fit it, such as {_some(odd[:1])}." if odd else ""
    column.notes.append(_doubt(column, why) + rest)
    return True


def _has_two_values(text: str) -> bool:
    if parts := parts_of(text):
        return (
            not parts.digits.isdigit()
            and len(points_for(parts.digits)) == 2
            and bool({".", ","} & {*parts.digits})
        )
    return len({form for order, form in formats_of(text).items() if order != YEAR_FIRST}) == 2


def _check_units(column: Column) -> None:
    if not isinstance(number := column.reading, Number):
        return
    units = number.units
    if units == ["%"] and any(not f.unit and f.digits.strip("0.,") for f in number.forms):
        units = ["%", "none"]
    if len(units) > 1:
        name, column.reading, column.choices = column.name, None, {AS_NUMBER: number}
        column.notes.append(
            f"{name} is text, since it mixes units: {listed(units, 5)}. as_number({name}) gives "
            f"the bare numbers, and a test such as {name} LIKE '%{units[0]}%' tells them apart."
        )


def _way_shown(column: Column) -> str | None:
    match column.reading:
        case Number(point=point, forms=forms) if any({".", ","} & {*f.digits} for f in forms):
            return POINTS[point]
        case Moment(order=order, formats=formats) if any(f[:5] in _ORDERED for f in formats):
            return order
    return None


def _assumed(column: Column) -> Iterable[str]:
    said, reading = [], column.reading
    if isinstance(reading, Number):
        marked = next(
            (t for t in column.texts if "," in t or (reading.point == "," and "." in t)), ""
        )
        if marked:
            said.append(
                f"{_some([marked])} has a decimal {'comma' if reading.point == ',' else 'point'}"
                if reading.point in marked
                else f"{_some([marked])} is grouped in thousands"
            )
        if reading.units == ["%"]:
            said.append("5% is read as 5")
        if twins := column.twins:
            said.append(
                f"{_some(twins[:2])} are one number, except in {AS_WRITTEN}({column.name}) and "
                f"in a test such as = {literal(twins[1])}"
            )
    elif isinstance(reading, Moment):
        if any(form[:2] in ("%d", "%m") and "%m" in form for form in reading.formats):
            said.append(f"read with the {reading.order.replace('_', ' ')}")
        if any("%y" in form for form in reading.formats):
            said.append(
                "years of two digits are taken as 1969 to 2068, so subtract INTERVAL 100 YEAR "
                "where an earlier one is meant"
            )
            if reading.order != YEAR_FIRST and column.read_as(YEAR_FIRST):
                said.append(f"if the year comes first, write {YEAR_FIRST}({column.name})")
        if reading.has_zone:
            said.append("given in UTC")
    elif isinstance(reading, Serial):
        said.append("a spreadsheet's day numbers are read as dates")
    if gaps := [gap for gap in column.gaps if plain(gap)]:
        said.append(f"{_some(gaps)} read as NULL")
    return [f"{column.name}: {'; '.join(said)}."] if said else []


def _spellings(column: Column) -> Iterable[str]:
    """Where two cells are nearly alike, say whether they count as the same."""
    name = column.name
    exact: dict[str, str] = {}
    loose: dict[str, str] = {}
    same = apart = None
    for cell in filter(str.strip, column.cells):
        key = tidy(cell) if column.keeps_case else tidy(cell).lower()
        if (other := exact.setdefault(key, cell)) != cell:
            same = same or (other, cell)
        elif (other := loose.setdefault(key.lower().rstrip(".,;"), cell)) != cell:
            apart = apart or (other, cell)
    for pair, verdict in (
        (same, f"count as the same; {AS_WRITTEN}({name}) tells them apart"),
        (apart, "count as different"),
    ):
        if pair and max(map(len, pair)) <= _SHOWN_CHARACTERS:
            yield f"{name}: {pair[0]!r} and {pair[1]!r} {verdict}."
