"""What a file is like, without its data: its columns, their kinds, and whether it is empty."""

import hashlib
import io
import json
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from itertools import zip_longest
from statistics import median, median_low
from typing import NamedTuple

from autoagent.core.decoding import decode
from autoagent.documents.comparing import is_comparable
from autoagent.documents.delimited import is_delimited
from autoagent.jobs.dates import without_clock

MAX_BYTES = 2_000_000
"""Of a longer text, both ends are looked at. A larger workbook is only told from another."""
_ONE_SIGN, _ROWS_MEASURED = 0.6, 50
_NINES = str.maketrans("012345678", "9" * 9)
_KINDS = {
    "numbers": r"[-+]?(?:9+\.?9*|\.9+)(?:[eE][-+]?9+)?",
    "dates as YYYY-MM-DD": r"9999-99-99(?:[T ].*)?",
    "dates with slashes": r"9+/99?/9+(?: .*)?",
    "dates with dots": r"99?\.99?\.9+(?: .*)?",
    "numbers with a comma": r"[-+]?9[9. ]*,[9,.]*",
}
_TOTAL = re.compile(r"(?:grand |sub)?totals?:?|sum(?:me)?:?|gesamt|合计|总计", re.I)
_COUNTER = re.compile(r"(?:^|[\W_])(?:id|no|nr|number|order|invoice|index|row|#)\.?$", re.I)
_GAP = re.compile(r"\b(?:nan|NaN|NaT|None|null|NULL|inf)\b|<NA>|#(?:DIV/0!|REF!|VALUE!|N/A)")
_FAULT = re.compile(
    r"Traceback|\b\w*Error\b|No such file|not found|\b(?i:errors?|failed|cannot|could not)\b"
)
_FIGURE = re.compile(r"(?<![\w./:-])\d[\d.,]*(?![\w/:-])")
_DRAWING_IDS = re.compile(r'\bid="[^"]*"|#[a-z][0-9a-f]{8,}')


class Table(NamedTuple):
    sheet: str
    columns: tuple[str, ...]
    kinds: tuple[tuple[str, ...], ...]
    """Of the cells in each column."""
    sizes: tuple[float, ...]
    """Each column's median to one digit, or 0."""
    signs: tuple[int, ...]
    """1 or -1 where nearly all of a column's numbers have that sign."""
    rows: int
    repeated: int
    """The rows that are the same as another."""
    is_ragged: bool
    has_total: bool


class Shape(NamedTuple):
    meaning: str
    """A digest that leaves out when the file was made."""
    tables: tuple[Table, ...] = ()
    separator: str = ""
    lines: int = 1
    has_gaps: bool = False
    """It says NaN, None or the like."""
    has_faults: bool = False
    has_figures: bool = False
    """Other than 0."""
    has_digits: bool = False


class Grid(NamedTuple):
    sheet: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def columns(self) -> Iterator[tuple[str, set[str]]]:
        cells = list(zip_longest(*self.rows, fillvalue=""))
        for place, name in enumerate(self.header):
            yield name, set(cells[place]) - {""} if place < len(cells) else set()


class Content(NamedTuple):
    text: str
    grids: Sequence[Grid] = ()
    separator: str = ""
    rest: str = ""
    """Stands for all that `text` leaves out."""


def digest_of(data: bytes | str) -> str:
    data = data.encode(errors="replace") if isinstance(data, str) else data
    return hashlib.sha256(data).hexdigest()[:16]


def is_table(path: str) -> bool:
    return is_delimited(path) or path.lower().endswith((".xlsx", ".xlsm", ".json", ".jsonl"))


def content_of(path: str, data: bytes) -> Content:
    """Call it through `bounded`, as also `shape_of`."""
    rest = ""
    if len(data) > MAX_BYTES and not data.startswith((b"PK", b"%PDF")):
        head, tail = data[: MAX_BYTES // 2], data[-MAX_BYTES // 2 :]
        data, rest = head.rpartition(b"\n")[0] + b"\n" + tail.partition(b"\n")[2], digest_of(data)
    with suppress(Exception):  # On a damaged file, the parsers raise errors of every kind.
        if is_comparable(path) and len(data) <= MAX_BYTES + 1:
            return _document(path, data, rest)
        if data.startswith(b"%PDF"):
            from autoagent.documents.formats import document_text

            return Content(document_text(data, path, whole=True))
        if data.startswith(b"PK"):
            members = zipfile.ZipFile(io.BytesIO(data)).infolist()
            sums = sorted((m.filename, m.CRC) for m in members if "docProps" not in m.filename)
            return Content("", rest=str(sums))
    if (decoded := decode(data)).binary:
        return Content("", rest=rest or digest_of(data))
    if path.lower().endswith(".svg"):
        return Content("", rest=_DRAWING_IDS.sub("", decoded.text))
    return Content(decoded.text, _records(decoded.text) if is_table(path) else (), rest=rest)


def _document(path: str, data: bytes, rest: str) -> Content:
    from autoagent.documents.comparing.versions import read

    content, lines, grids = read(path, data), [], []
    for section in content.sections:
        rows: list[Sequence[str]] = list(section.rows)
        if section.values:
            rows = [
                [
                    cell if (n, at) in section.formulas else section.values.get((n, at), cell)
                    for at, cell in enumerate(row)
                ]
                for n, row in zip(section.numbers, section.rows, strict=False)
            ]
        lines += ["\t".join(row) for row in rows] + [each.text for each in section.paragraphs]
        if section.noun == "sheet" or is_delimited(path):
            header = _header(section.rows)
            start = section.rows.index(header) + 1 if header else 0
            grids.append(Grid(section.name, header, rows[start:]))
    rest += str(sorted(content.embedded)) if content.embedded else ""
    return Content("\n".join(lines), grids, content.form.get("separator", ""), rest)


def _header(rows: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """The first row that is as full as most are, unless it holds data. A title is less full."""
    widths = [sum(map(bool, row)) for row in rows[:_ROWS_MEASURED]]
    usual = median(widths) if widths else 0
    row = next((row for row, width in zip(rows, widths, strict=False) if width >= usual), ())
    forms = (cell.strip().translate(_NINES) for cell in row if not re.fullmatch(r"20\d\d", cell))
    return () if any(_kind(form) != "text" for form in forms) else row


def _records(text: str) -> list[Grid]:
    """JSON as tables: a list of objects is one, and an object is one of a single row."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        try:
            value = [json.loads(line) for line in text.splitlines() if line.strip()]
        except (ValueError, RecursionError):
            return []
    lists = value.items() if isinstance(value, dict) else [("", value)]
    found = [(k, v) for k, v in lists if type(v) is list and all(type(x) is dict for x in v)]
    grids = []
    for name, records in found or ([("", [value])] if isinstance(value, dict) else []):
        header = sorted({key for record in records for key in record})
        rows = [["" if r.get(key) is None else str(r[key]) for key in header] for r in records]
        # The keys of a single object are often data themselves, such as regions.
        grids.append(Grid(name, header if found else (), rows))
    return grids


def shape_of(path: str, data: bytes, days: Sequence[date]) -> Shape:
    return shape_in(content_of(path, data), days)


def shape_in(content: Content, days: Sequence[date]) -> Shape:
    text = without_clock(content.text, days)
    return Shape(
        digest_of(text + without_clock(content.rest, days)),
        tuple(map(_table, content.grids)),
        content.separator,
        len(text.strip().splitlines()) or int(bool(content.rest)),
        bool(_GAP.search(text)),
        bool(_FAULT.search(text[:100_000])),
        any(found[0].strip("0.,") for found in _FIGURE.finditer(text)),
        bool(_FIGURE.search(text)),
    )


def _table(grid: Grid) -> Table:
    kinds, sizes, signs = [], [], []
    for name, cells in grid.columns():
        forms = {cell.strip().translate(_NINES) for cell in cells if cell[0] != "="} - {""}
        kinds.append(found := tuple(sorted({_kind(form) for form in forms})))
        is_amount = found == ("numbers",) and not _COUNTER.search(name)
        numbers = [float(cell) for cell in cells if is_amount and cell.strip() and cell[0] != "="]
        numbers = numbers if len(numbers) > 1 else [0]
        sizes.append(float(f"{min(median_low(map(abs, numbers)), 1e300):.0e}"))
        lean = sum((number > 0) - (number < 0) for number in numbers) / len(numbers)
        signs.append(round(lean) if abs(lean) >= _ONE_SIGN else 0)
    starts = (next(filter(None, row), "") for row in grid.rows[-3:])
    return Table(
        grid.sheet,
        tuple(grid.header),
        tuple(kinds),
        tuple(sizes),
        tuple(signs),
        len(grid.rows),
        len(grid.rows) - len(set(map(tuple, grid.rows))),
        bool(grid.header) and any(len(row) > len(grid.header) for row in grid.rows),
        any(_TOTAL.fullmatch(start.strip()) for start in starts),
    )


def _kind(form: str) -> str:
    return next((kind for kind, sign in _KINDS.items() if re.fullmatch(sign, form)), "text")
