"""The values of a workbook's formulas, which libraries such as openpyxl do not store."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from autoagent.core.text import one_line
from autoagent.documents.limits import UnreadableError
from autoagent.documents.ooxml.bare_copy import write_bare_copy
from autoagent.documents.ooxml.book import Book
from autoagent.documents.ooxml.dependencies import Dependencies
from autoagent.documents.ooxml.spelling import Speller
from autoagent.documents.sheets import CIRCULAR, Place, column_of

MAX_SECONDS = 15

Cell = tuple[str, int, int]
Value = str | float | bool | None

ERRORS = {CIRCULAR, "#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}
ERRORS |= {"#SPILL!", "#CALC!", "#ERROR!"}
_NOT_UNDERSTOOD = ("#NAME?", "#ERROR!", "#N/IMPL", "#N/IMPL!")
_QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'")
_FUNCTION = re.compile(r"(?<![\w.])([A-Za-z_][\w.]*)\(")
_WHOLE_RANGE = re.compile(r"=(?:SUM|AVERAGE|MIN|MAX|COUNTA?)\(([A-Z]+)(\d*):([A-Z]+)(\d*)\)")
_SPILLING = re.compile(r"[_a-z.]*(FILTER|UNIQUE|SEQUENCE|SORT(BY)?|TEXTSPLIT|[HV]STACK)\(")
_OVERLAP = re.compile(r"[\w)] +[$\w]+[!:]")
_BY_NAME = re.compile(r"""INDIRECT\((?!ADDRESS|"'|"[^"]*!|"\$?[A-Z]{1,2}\$?[\d"])""")
_OTHER_FILE = re.compile(r"\[(\d+|[^\]]*\.xls\w?)\]")
_ABOUT_THE_FILE = {"CELL", "INFO", "_xlfn.FORMULATEXT", "_xlfn.ISFORMULA", "_xlfn.SHEET"}
_ABOUT_DATES = {
    "DATE",
    "DATEVALUE",
    "DATEDIF",
    "DAY",
    "MONTH",
    "YEAR",
    "WEEKDAY",
    "WEEKNUM",
    "TEXT",
}
_ABOUT_DATES |= {
    "EDATE",
    "EOMONTH",
    "NETWORKDAYS",
    "WORKDAY",
    "YEARFRAC",
    "DAYS360",
    "TODAY",
    "NOW",
}
# Excel knows the functions added since 2007 only by the prefix that it saves them with.
_NEWER = re.compile(
    r"X(LOOKUP|MATCH|OR)|FILTER|SORT(BY)?|UNIQUE|SEQUENCE|LET|LAMBDA|IF(S|NA)|SWITCH|(MAX|MIN)IFS"
    r"|TEXT(JOIN|SPLIT|BEFORE|AFTER)|CONCAT|RRI|DAYS|[HV]STACK|FORECAST\.\w+"
    r"|(STDEV|VAR|RANK|PERCENTILE|QUARTILE|MODE|NORM)\.[\w.]+"
)


class NotComputedError(Exception):
    pass


def compute(data: bytes, formulas: Mapping[Cell, str], names: set[str]) -> dict[Cell, Value]:
    """Each formula's value or error. Those that are beyond the calculator are absent.

    `names` are those that the workbook defines.
    """
    try:
        book = Book(data)
        values = compute_in(book, {c: f for c, f in formulas.items() if c[0] in book.sheets}, names)
        own = book.formulas()
        left = [cell for cell, formula in own.items() if formula.is_left_to_excel]
        left += (cell for cell in own.keys() - values.keys() if _maps_a_range(own[cell].text))
        beyond = Dependencies(book, own).reached(left) if left else set()
        return {cell: value for cell, value in values.items() if cell not in beyond}
    except (ValueError, TypeError, SyntaxError, UnreadableError) as error:
        raise NotComputedError(one_line(str(error), 120)) from error


def compute_in(book: Book, formulas: Mapping[Cell, str], names: set[str]) -> dict[Cell, Value]:
    """As `compute`. The book's other formulas count with their stored values."""
    own = {cell: f for cell, f in book.formulas().items() if cell in formulas}
    speller = Speller(book)
    texts = {cell: f"={speller.formula(cell, formula.text)}" for cell, formula in own.items()}
    formulas = {**formulas, **texts}
    used = {formula: _functions(formula) for formula in set(formulas.values())}
    functions = sorted(set().union(*used.values()))
    # A file without a name, so that no copy is left behind if this process is killed.
    with tempfile.TemporaryFile() as file:
        write_bare_copy(book, formulas, file)
        file.seek(0)
        answer = _ask(file.fileno(), {"cells": list(formulas), "functions": functions})
    values: dict[Cell, Value] = dict(zip(formulas, answer["values"], strict=True))
    unknown = {str(name) for name in answer["unknown"]}
    misspelt = set() if any(book.part.related("vbaProject")) else _not_in_excel(unknown)
    beyond = {f for f in used if used[f] & (unknown - misspelt) or _OTHER_FILE.search(f)}
    # It knows no other calendar, and nothing of the file.
    foreign = _ABOUT_THE_FILE | (_ABOUT_DATES if book.is_from_1904 else set())
    beyond |= {f for f in used if used[f] & foreign or f == "="}
    # A name that is left is that of a function, or is defined in a circle.
    defined = {name.upper() for name in names}
    failed = {formula for cell, formula in formulas.items() if values[cell] == "#NAME?"}
    for formula in failed:
        if defined & {*re.findall(r"[\w.]+", formula.upper())} and not used[formula] & misspelt:
            beyond.add(formula)
    beyond |= {f for f in used if _OVERLAP.search(_QUOTED.sub("_", f)) or _maps_a_range(f)}
    beyond |= {f for f in used if book.has_words and _BY_NAME.search(f)}  # The copy has no names.
    for cell, formula in formulas.items():
        # What is beyond the calculator spoils the cells that depend on it, in the same way.
        is_spoilt = values[cell] in (_NOT_UNDERSTOOD if beyond else _NOT_UNDERSTOOD[2:])
        bare = _QUOTED.sub("", formula)
        is_faulty = used[formula] & misspelt or bare.count("(") != bare.count(")")
        if formula in beyond or (is_spoilt and not is_faulty):
            del values[cell]
    return values


def sums_itself(place: Place, formula: str) -> bool:
    """The commonest circle, which shows even where nothing can be computed."""
    if found := _WHOLE_RANGE.fullmatch(formula.replace("$", "").upper()):
        left, top, right, bottom = found.groups()
        in_rows = int(top or 1) <= place[0] <= int(bottom or place[0])
        return in_rows and column_of(left) <= place[1] <= column_of(right)
    return False


def lacks_prefix(formula: str) -> str | None:
    """A function that Excel would not know as it is written here."""
    return min(filter(_NEWER.fullmatch, _functions(formula)), default=None)


def spills(formula: str) -> bool:
    """Its result is likely to fill further cells. It is given without its equals sign."""
    return bool(_SPILLING.match(formula))


def with_prefix(function: str) -> str:
    """A function's name as Excel saves it."""
    if not _NEWER.fullmatch(name := function.upper()):
        return function
    return f"_xlfn._xlws.{name}" if name in ("FILTER", "SORT") else f"_xlfn.{name}"


def _maps_a_range(formula: str) -> bool:
    """As in SUMPRODUCT(LEN(A1:A9)), where the calculator may not go through the cells."""
    if "SUMPRODUCT(" not in (formula := formula.upper()):
        return False
    around: list[str] = []
    for sign in re.findall(r"[\w.]*\(|[):]", _QUOTED.sub("", formula)):
        if sign == ")":
            del around[-1:]
        elif sign != ":":
            around.append(sign)
        elif "SUMPRODUCT(" in [name for name in around if name != "("][:-1]:
            return True
    return False


def _functions(formula: str) -> set[str]:
    names = _FUNCTION.findall(_QUOTED.sub("", formula))
    return {name if name.startswith("_") else name.upper() for name in names}


def _not_in_excel(names: set[str]) -> set[str]:
    if not names:
        return names
    from openpyxl.utils import FORMULAE

    return {name for name in names if name not in FORMULAE and not name.startswith("_xl")}


def _ask(book: int, question: Mapping[str, object]) -> dict[str, list[Value]]:
    try:
        done = subprocess.run(
            [sys.executable, "-P", str(Path(__file__).with_name("calculator.py"))],
            input=json.dumps({"path": f"/dev/fd/{book}", **question}),
            pass_fds=[book],
            capture_output=True,
            text=True,
            timeout=MAX_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise NotComputedError(f"that takes over the limit of {MAX_SECONDS} seconds") from None
    if done.returncode:
        raise NotComputedError(
            one_line(done.stderr.strip().rpartition("\n")[2], 120) or "it failed"
        )
    # The calculator prints its warnings before the answer.
    return dict(json.loads(done.stdout.rpartition("\n")[2]))
