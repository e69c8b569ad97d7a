"""Writing a value into a workbook's cell, which keeps its look."""

import re
from collections.abc import Iterable
from contextlib import suppress
from copy import deepcopy
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property

from autoagent.core.errors import CommandError
from autoagent.core.text import one_line
from autoagent.documents import formulas
from autoagent.documents.editing.values import CellValue, Formula, Typed, digits_of
from autoagent.documents.excel_parts import format_codes
from autoagent.documents.markup import Element, child, every
from autoagent.documents.number_formats import number_text
from autoagent.documents.ooxml.book import Book, Error, Stored, Worksheet
from autoagent.documents.ooxml.draft import drop, make, set_text
from autoagent.documents.ooxml.references import reworded
from autoagent.documents.sheets import Place

MAX_TEXT, MAX_FORMULA, MAX_DIGITS = 32_767, 8_192, 15
_NOT_FOR_XML = re.compile(r"[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?)(%?)")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?")
_CLOCK = re.compile(r"\d\d:\d\d(:\d\d)?")
_LITERAL = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general', re.I)
_TEXT_FORMAT = 49
_FORMATS = {datetime: 22, date: 14, time: 21}


def escaped(text: str) -> str:
    return _NOT_FOR_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def store(cell: Element, value: Stored | Decimal, *, is_result: bool) -> None:
    """A text goes into the cell itself, so that the table of shared texts need not change."""
    for old in cell.findall("{*}v") + cell.findall("{*}is"):
        cell.remove(old)
    for name in ("t", "vm"):
        cell.attrib.pop(name, None)
    if value is None:
        return
    holder = make(cell, "v")
    if isinstance(value, Error):
        kind, holder.text = "e", value.code
    elif isinstance(value, bool):
        kind, holder.text = "b", str(int(value))
    elif not isinstance(value, str):
        kind, holder.text = "", str(value).removesuffix(".0")
    elif is_result:
        kind = "str"
        set_text(holder, escaped(value))
    else:
        kind, holder = "inlineStr", make(cell, "is")
        holder.append(text := make(cell, "t"))
        set_text(text, escaped(value))
    if kind:
        cell.set("t", kind)
    cell.insert(int(child(cell, "f") is not None), holder)


class Writer:
    def __init__(self, book: Book, sheet: Worksheet) -> None:
        self._book, self._sheet = book, sheet

    def write(self, place: Place, value: CellValue) -> None:
        if value in (None, "", Typed("")):
            if self._sheet.find(place) is None:
                return
            value = None
        cell = self._sheet.cell(place)
        if isinstance(value, Typed):
            value = self._understood(place, value.text)
        drop(child(cell, "f"))
        cell.attrib.pop("cm", None)
        if isinstance(value, Formula):
            cell.insert(0, formula := make(cell, "f"))
            formula.text, value = _as_saved(value.text), None
        elif isinstance(value, date | time):
            value = self._serial(cell, value)
        elif isinstance(value, str) and len(value) > MAX_TEXT:
            raise CommandError(f"A cell holds at most {MAX_TEXT:,} characters.")
        elif isinstance(value, int | float | Decimal) and not isinstance(value, bool):
            # Excel would round a long account number.
            digits, is_long = digits_of(value), len(str(value).strip("-0")) > MAX_DIGITS
            value = digits if is_long and isinstance(value, int) else Decimal(digits)
        store(cell, value, is_result=False)

    def contents(self, places: Iterable[Place]) -> list[str]:
        """What was entered there."""
        formulas = self._sheet.formulas()
        return [f"={formulas[at].text}" if at in formulas else self.shown(at) for at in places]

    def shown(self, place: Place) -> str:
        """A text that could be taken for something else is in quotes."""
        value = self._book.stored(cell := self._sheet.find(place))
        if isinstance(value, float):
            return number_text(value, self._format_of(cell), from_1904=self._book.is_from_1904)
        if isinstance(value, str):
            return f'"{value}"' if re.match(r"[-+=\d]", value) else value
        return (
            "" if value is None else value.code if isinstance(value, Error) else str(value).upper()
        )

    def _understood(self, place: Place, text: str) -> str | Decimal | date | time:
        cell = self._sheet.cell(place)
        if (code := self._format_of(cell)) == "@":
            return text
        # An empty cell is like the one above it, unless that is the only one: a header.
        held = self._book.stored(cell)
        above = [self._book.stored(self._sheet.find((place[0] - n, place[1]))) for n in (1, 2)]
        is_among_texts = all(isinstance(each, str) for each in above)
        is_for_text = isinstance(held, str) or (held is None and is_among_texts)
        if is_for_text and code in ("", "General") and not isinstance(above[0], float):
            return text
        if (number := _NUMBER.fullmatch(text)) and len(number[1].strip("-0")) <= MAX_DIGITS:
            if not number[2]:
                return Decimal(number[1])
            return Decimal(number[1]) / 100 if "%" in code else text
        with suppress(ValueError):
            if moment := _MOMENT.fullmatch(text):
                return (datetime if moment[1] else date).fromisoformat(text)
            if _CLOCK.fullmatch(text) and _shows_time(code):
                return time.fromisoformat(text)
        return text

    @cached_property
    def _styles(self) -> Element:
        return self._book.part.related_root("styles")

    @cached_property
    def _looks(self) -> list[Element]:
        return list(every(child(self._styles, "cellXfs"), "xf"))

    @cached_property
    def _codes(self) -> dict[int, str]:
        return {_TEXT_FORMAT: "@"} | format_codes(self._styles)

    def _look_of(self, cell: Element) -> Element:
        return self._looks[at] if (at := int(cell.get("s") or 0)) < len(self._looks) else None

    def _format_of(self, cell: Element) -> str:
        look = self._look_of(cell)
        return "" if look is None else self._codes.get(int(look.get("numFmtId") or 0), "")

    def _serial(self, cell: Element, moment: date | time) -> float | str:
        """A date is a count of days, in a cell whose format shows it as a date."""
        start = datetime(1904, 1, 1) if self._book.is_from_1904 else datetime(1899, 12, 30)
        if isinstance(moment, time):
            whole = datetime.combine(start, moment)
        else:
            whole = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
        days = (whole.replace(tzinfo=None) - start) / timedelta(days=1)
        if isinstance(moment, date) and not self._book.is_from_1904 and days < 61:
            days -= 1  # Excel counts a 29 February 1900, which never was.
        if (look := self._look_of(cell)) is None or days < 0:
            return str(moment)
        if not _shows_time(self._format_of(cell)):
            code = next(code for kind, code in _FORMATS.items() if isinstance(moment, kind))
            wanted = {**look.attrib, "numFmtId": str(code), "applyNumberFormat": "1"}
            inner = [dict(each.attrib) for each in look]
            for at, other in enumerate([*self._looks, None]):
                if other is None:
                    (other := deepcopy(look)).attrib.update(wanted)
                    self._looks[-1].addnext(other)
                    self._looks.append(other)
                    other.getparent().set("count", str(len(self._looks)))
                if dict(other.attrib) == wanted and [dict(each.attrib) for each in other] == inner:
                    cell.set("s", str(at))
                    break
        return days


def _shows_time(code: str) -> bool:
    return bool(re.search("[ymdhs]", _LITERAL.sub("", code), re.I))


def _as_saved(formula: str) -> str:
    """Excel calls the whole file damaged if one formula does not parse."""
    bare = re.sub(r"\"[^\"]*\"|'[^']*'|\{[^{}]*\}|\[[^\[\]]*\]", "_", formula).strip()
    is_whole = bare.count("(") == bare.count(")") and not re.search(r'[";]|^$|[-+*/^&=<>,]$', bare)
    if not is_whole or len(formula) > MAX_FORMULA or re.search(r"[\0-\x08\x0b-\x1f]", formula):
        raise CommandError(
            f"={one_line(formula, 80)} is no formula that Excel would take. Write it in English, "
            "with commas between the arguments. For text, put ' before the equals sign."
        )
    if "[@" in formula:
        raise CommandError("In a file, Table[@Price] is written Table[[#This Row],[Price]].")
    if re.search(r"\b(LET|LAMBDA)\((?!_xlpm)", bare, re.I) or formulas.spills(formula):
        raise CommandError(
            f"={one_line(formula, 80)} names its own variables, or fills several cells. "
            "Give each cell a plain formula."
        )
    return reworded(
        formula,
        lambda word, text: f"{formulas.with_prefix(text[:-1])}(" if word.rest == "(" else text,
    )
