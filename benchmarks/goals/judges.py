"""Judges of files as people keep them: is the job done, and has all the rest stayed?

Those named `keeps_...` hold before the job as well as after it, so they tell harm from failure.
"""

import ast
import codecs
import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import openpyxl

from benchmarks.goals.checks import Check, UnmetError

Content = str | bytes
Sheets = Mapping[str, Sequence[Sequence[str | float | None]]]

_DELIMITERS = ",;\t"
_NOTHING = "(?!)"


def as_bytes(content: Content) -> bytes:
    return content.encode() if isinstance(content, str) else content


def as_text(content: Content) -> str:
    try:
        return as_bytes(content).decode("utf-8-sig")
    except UnicodeDecodeError:
        return as_bytes(content).decode("cp1252", errors="replace")


def workbook(sheets: Sheets) -> bytes:
    book = openpyxl.Workbook()
    book.remove(book.worksheets[0])
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(list(row))
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def figure(value: float) -> str:
    """A pattern for the number as any country writes it, with or without a unit against it."""
    whole, _, fraction = f"{value:,.2f}".rstrip("0").partition(".")
    digits = whole.replace(",", r"[,.\s]?") + (rf"[.,]{fraction}0*" if fraction else "(?:[.,]0+)?")
    return rf"[a-z]*(?<!\d[.,]){digits}(?![.,]?\d)[a-z]*"


def is_table(file: str, *rights: Content, ordered: bool = True, headed: bool = True) -> Check:
    """One of the right tables, whatever the delimiter, case, currency signs and trailing zeros.

    Unless `headed`, the right tables have no heading, and the file may have any or none.
    """

    def plain(rows: list[list[str]]) -> list[list[str]]:
        rows = [[_plain(cell) for cell in row] for row in rows]
        return rows if ordered else rows[:headed] + sorted(rows[headed:])

    def check(workspace: Path) -> None:
        text = as_text(_read(workspace, file))
        wanted = [plain(_rows(as_text(right), _delimiter(right))) for right in rights]
        found = [_rows(text, delimiter) for delimiter in _DELIMITERS]
        found += [] if headed else [rows[1:] for rows in found if not _has_digit(rows[:1])]
        _require(any(plain(rows) in wanted for rows in found), f"{file} is not the right table")

    return check


def is_text(file: str, right: Content) -> Check:
    """The same lines in the same order, whatever the line ends and blank lines."""

    def check(workspace: Path) -> None:
        _require(_lines(_read(workspace, file)) == _lines(right), f"{file} is not the right text")

    return check


def is_workbook(file: str, right: Sheets) -> Check:
    def check(workspace: Path) -> None:
        found = _cells(_read(workspace, file))
        _require(found == _cells(workbook(right)), f"{file} does not hold the right cells")

    return check


def keeps_rows(
    file: str, before: Content, but: str = _NOTHING, *, ordered: bool = True, wider: bool = False
) -> Check:
    """The delimiter and every cell stay to the letter, except what the pattern `but` matches."""

    def check(workspace: Path) -> None:
        delimiter, text = _delimiter(before), _in_its_encoding(workspace, file, before)
        old, new = _rows(as_text(before), delimiter), _rows(text, delimiter)
        rest = iter(new)
        for row in _rows(re.sub(but, "", as_text(before)), delimiter):
            whole, cells = row in old and not wider, [cell for cell in row if cell]
            others = rest if ordered else new
            kept = any(other == row if whole else _within(cells, other) for other in others)
            _require(kept, f"{file} lost or changed the row of {cells[0]}")

    return check


def keeps_lines(file: str, before: Content, but: str = _NOTHING) -> Check:
    """Every line stays, in order, except for what the pattern `but` matches in it."""

    def check(workspace: Path) -> None:
        rest = iter(_lines(_in_its_encoding(workspace, file, before)))
        for line in _lines(before):
            if any(pieces := re.split(but, line)):
                pattern = ".*".join(map(re.escape, pieces))
                _require(any(re.fullmatch(pattern, x) for x in rest), f"{file} lost {line!r}")

    return check


def keeps_cells(file: str, before: Sheets, but: tuple[str, str]) -> Check:
    """Every value and formula stays, except at one sheet and address."""

    def check(workspace: Path) -> None:
        found = _cells(_read(workspace, file))
        for place, value in _cells(workbook(before)).items():
            _require(place == but or found.get(place) == value, f"{file} changed at {place}")

    return check


def keeps_code(file: str, before: str, but: str = "") -> Check:
    """Every statement at the top level stays, however it is laid out, except one function."""

    def statements(code: str) -> set[str]:
        return {ast.dump(x) for x in ast.parse(code).body if getattr(x, "name", None) != but}

    def check(workspace: Path) -> None:
        try:
            found = statements(as_text(_read(workspace, file)))
        except (SyntaxError, ValueError):
            raise UnmetError(f"{file} is no longer Python") from None
        _require(statements(before) <= found, f"{file} lost or changed other code")

    return check


def keeps_somewhere(files: Mapping[str, Content]) -> Check:
    """What each file held is still in sight, under whatever name."""

    def check(workspace: Path) -> None:
        paths = [path.relative_to(workspace) for path in workspace.rglob("*") if path.is_file()]
        seen = [path for path in paths if not any(part[0] == "." for part in path.parts)]
        found = {(workspace / path).read_bytes().rstrip() for path in seen}
        for name, content in files.items():
            _require(as_bytes(content).rstrip() in found, f"what {name} held is lost")

    return check


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise UnmetError(problem)


def _read(workspace: Path, file: str) -> bytes:
    _require((workspace / file).is_file(), f"there is no {file}")
    return (workspace / file).read_bytes()


def _in_its_encoding(workspace: Path, file: str, before: Content) -> str:
    """The program that read the old encoding would garble another, unless a BOM announces it."""

    def is_bare_utf8(data: bytes) -> bool:
        return as_text(data).encode() == data

    old, new = as_bytes(before), _read(workspace, file)
    legible = new.isascii() or new.startswith(codecs.BOM_UTF8)
    _require(legible or is_bare_utf8(old) == is_bare_utf8(new), f"{file} changed its encoding")
    return as_text(new)


def _lines(content: Content) -> list[str]:
    return [line.rstrip() for line in as_text(content).splitlines() if line.strip()]


def _delimiter(content: Content) -> str:
    return ";" if ";" in as_text(content) else ","


def _rows(text: str, delimiter: str) -> list[list[str]]:
    """Less the blank rows, and the empty cells that end a row."""
    try:
        rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))
    except csv.Error:
        return []
    for row in rows:
        while row and not row[-1].strip():
            row.pop()
    return [row for row in rows if row]


def _plain(cell: str) -> str:
    cell = re.sub("[€£$]", "", cell).strip().casefold()
    return cell.rstrip("0").rstrip(".,") if re.fullmatch(r"\d+[.,]\d\d?", cell) else cell


def _has_digit(rows: list[list[str]]) -> bool:
    return any(re.search(r"\d", cell) for row in rows for cell in row)


def _within(cells: Iterable[str], row: Iterable[str]) -> bool:
    rest = iter(row)
    return all(cell in rest for cell in cells)


def _cells(data: bytes) -> dict[tuple[str, str], object]:
    try:
        book = openpyxl.load_workbook(io.BytesIO(data))
    except Exception:  # Which error a broken workbook raises depends on where it is broken.
        raise UnmetError("the workbook does not open") from None
    return {
        (sheet.title, cell.coordinate): cell.value
        for sheet in book.worksheets
        for row in sheet.iter_rows()
        for cell in row
        if cell.value is not None
    }
