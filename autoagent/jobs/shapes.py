"""What a file is like, without its data: its columns, their kinds, and whether it is empty."""

import hashlib
import io
import json
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from itertools import zip_longest
from statistics import median, median_low
from typing import NamedTuple

from autoagent.core.decoding import decode
from autoagent.core.text import clip_middle
from autoagent.documents.comparing import is_comparable
from autoagent.documents.delimited import is_delimited
from autoagent.jobs import traits
from autoagent.jobs.dates import MONTH, without_clock
from autoagent.jobs.sampling import NINES, sample_of, table_sample, text_sample

MAX_BYTES = 2_000_000
"""A longer text is known by a sample. A larger letter or deck is only told from another."""
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_ONE_SIGN, _ROWS_MEASURED, _EDGE_ROWS, _LONGEST_WORD = 0.6, 50, 2, 20
_KINDS = {
    "numbers": r"[-+]?(?:9+\.?9*|\.9+)(?:[eE][-+]?9+)?",
    "dates as YYYY-MM-DD": r"9999-99-99(?:[T ].*)?",
    "dates with slashes": r"9+/99?/9+(?: .*)?",
    "dates with dots": r"99?\.99?\.9+(?: .*)?",
    "numbers with a comma": r"[-+]?9[9. ]*,[9,.]*",
}
_GAP = re.compile(r"\b(?:nan|NaN|NaT|None|null|NULL|inf)\b|<NA>|#(?:DIV/0!|REF!|VALUE!|N/A)")
_FAULT = re.compile(
    r"Traceback|\b\w*Error\b|No such file|not found|\b(?i:errors?|failed|cannot|could not)\b"
)
_FIGURE = re.compile(r"(?<![\w./:-])\d[\d.,]*(?![\w/:-])")
_CALENDAR = set(
    re.findall(
        r"\w+",
        "jan feb mar apr may jun jul aug sep oct nov dec mon tue wed thu fri sat sun am pm "
        "st nd rd th monday tuesday wednesday thursday friday saturday sunday",
    )
)
_DRAWING_IDS = re.compile(r'\bid="[^"]*"|#[a-z][0-9a-f]{8,}')


class Column(NamedTuple):
    name: str
    kinds: tuple[str, ...]
    traits: tuple[str, ...]
    size: float
    """Its median to one digit, or 0."""
    smallest: float
    largest: float
    """Likewise, without their signs. The smallest is not 0."""
    sign: int
    """1 or -1 where nearly all of its numbers have that sign."""
    word: str
    """The digest of its only value, if that is a word, such as a currency or a unit."""


class Table(NamedTuple):
    sheet: str
    fields: tuple[Column, ...]
    rows: int
    traits: tuple[str, ...]
    edges: tuple[str, ...]
    """The digests of its first and last rows, if an id or a date tells its rows apart."""

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.fields)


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
    frame: str = ""
    """The digest of `Content.frame`."""
    line_forms: tuple[str, ...] = ()
    is_cut: bool = False
    """It has rows that were not looked at."""
    is_unread: bool = False
    """It is of a kind that is read, and could not be."""


class Grid(NamedTuple):
    sheet: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    left_out: int = 0
    """How many more rows it has, if these are a sample."""

    @property
    def length(self) -> int:
        return len(self.rows) + self.left_out

    def sampled(self) -> "Grid":
        rows = sample_of(self.rows)
        return self._replace(rows=rows, left_out=self.length - len(rows))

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
    frame: str = ""
    """The words around its tables, such as "in thousands" or `"has_more": false`."""
    is_cut: bool = False
    is_unread: bool = False


def digest_of(data: bytes | str) -> str:
    data = data.encode(errors="replace") if isinstance(data, str) else data
    return hashlib.sha256(data).hexdigest()[:16]


def row_digest(row: Sequence[str]) -> str:
    return digest_of("\t".join(row))[:10]


def is_table(path: str) -> bool:
    return is_delimited(path) or path.lower().endswith((*_WORKBOOKS, ".json", ".jsonl", ".parquet"))


def content_of(path: str, data: bytes) -> Content:
    """Call it through `bounded`, as also `shape_of`."""
    is_large, is_workbook = len(data) > MAX_BYTES, path.lower().endswith(_WORKBOOKS)
    rest = digest_of(data) if is_large else ""
    if path.lower().endswith(".xls") and not data.startswith((b"\xd0\xcf", b"PK")):
        # Many programs export a web page or a text under this name.
        is_markup = data.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<")
        return content_of(path + (".xml" if is_markup else ".csv"), data)._replace(is_cut=is_markup)
    is_parquet = path.lower().endswith(".parquet")
    # Unless it is read as the table that it is.
    is_unread = is_workbook or is_parquet or is_delimited(path)
    with suppress(Exception):  # On a damaged file, the parsers raise errors of every kind.
        if is_parquet:
            return _parquet(data)
        if is_delimited(path) and is_large and not (decoded := decode(data)).binary:
            sample, left_out = table_sample(decoded.text)
            content = _document(path, sample, rest)
            return content._replace(grids=[g._replace(left_out=left_out) for g in content.grids])
        if is_comparable(path) and (is_workbook or not is_large):
            return _document(path, data, "")
        if data.startswith(b"%PDF"):
            from autoagent.documents.formats import document_text

            return Content(document_text(data, path, whole=True))
        if data.startswith(b"PK"):
            members = zipfile.ZipFile(io.BytesIO(data)).infolist()
            sums = _sums({member.filename: member.CRC for member in members})
            return Content("", rest=sums, is_unread=is_unread)
    if (decoded := decode(data)).binary:
        return Content("", rest=digest_of(data), is_unread=is_unread)
    if path.lower().endswith(".svg"):
        return Content("", rest=_DRAWING_IDS.sub("", decoded.text))
    text = clip_middle(text_sample(decoded.text), 2 * MAX_BYTES) if is_large else decoded.text
    if path.lower().endswith(".xml"):
        tags = sorted(set(re.findall(r"<([\w:.-]+)", decoded.text)))
        return Content(text, rest=rest, frame=" ".join(tags))
    grids, frame = _records(decoded.text) if is_table(path) else ([], "")
    grids = [grid.sampled() for grid in grids] if is_large else grids
    return Content(text, grids, rest=rest, frame=frame, is_unread=is_unread)


def _document(path: str, data: bytes, rest: str) -> Content:
    from autoagent.documents.comparing.versions import read

    content, lines, grids, titles = read(path, data), [], [], []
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
            titles += [cell for row in rows[: max(start - 1, 0)] for cell in row]
    rest += str(sorted(content.embedded)) if content.embedded else ""
    words = set(re.findall(r"[^\W\d]+|[$€£¥%]|'000", MONTH.sub("", " ".join(titles)).casefold()))
    frame = " ".join(sorted(words - _CALENDAR))
    if is_cut := any(section.is_cut for section in content.sections):
        rest += _sums(content.members)
    return Content("\n".join(lines), grids, content.form.get("separator", ""), rest, frame, is_cut)


def _parquet(data: bytes) -> Content:
    from autoagent.jobs.parquet import parquet_rows

    header, rows, left_out, texts = parquet_rows(data)
    # Numbers that are stored as text look the same here, and do not add up in the script.
    forms = ((at, {row[at].translate(NINES) for row in rows} - {""}) for at in texts)
    frame = " ".join(header[at] for at, own in forms if {*map(_kind, own)} == {"numbers"})
    text, rest = "\n".join(map("\t".join, [header, *rows])), digest_of(data) if left_out else ""
    return Content(text, [Grid("", header, rows, left_out)], "", rest, frame, bool(left_out))


def _sums(members: Mapping[str, int]) -> str:
    return str(sorted(each for each in members.items() if "docProps" not in each[0]))


def _header(rows: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """The first row that is as full as most are, unless it holds data. A title is less full."""
    widths = [sum(map(bool, row)) for row in rows[:_ROWS_MEASURED]]
    usual = median(widths) if widths else 0
    row = next((row for row, width in zip(rows, widths, strict=False) if width >= usual), ())
    forms = (cell.strip().translate(NINES) for cell in row if not re.fullmatch(r"20\d\d", cell))
    return () if any(_kind(form) != "text" for form in forms) else row


def _records(text: str) -> tuple[list[Grid], str]:
    """JSON as tables: a list of objects is one, and an object is one of a single row."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        try:
            value = [json.loads(line) for line in text.splitlines() if line.strip()]
        except (ValueError, RecursionError):
            return [], ""
    lists = sorted(value.items()) if isinstance(value, dict) else [("", value)]
    found = [(k, v) for k, v in lists if type(v) is list and all(type(x) is dict for x in v)]
    grids = []
    for name, records in found or ([("", [value])] if isinstance(value, dict) else []):
        header = sorted({key for record in records for key in record})
        rows = [["" if r.get(key) is None else str(r[key]) for key in header] for r in records]
        # The keys of a single object are often data themselves, such as regions.
        grids.append(Grid(name, header if found else (), rows))
    return grids, " ".join(sorted(_envelope(value))) if found and isinstance(value, dict) else ""


def _envelope(value: dict[str, object]) -> Iterator[str]:
    """Without what differs in each answer of a service: numbers, times and ids."""
    for key, each in value.items():
        if isinstance(each, dict) and not any(map(str.isdigit, key)):
            yield from _envelope(each)
        elif not isinstance(each, list):
            yield f"{key}={each if _is_word(str(each)) else ''}"


def _is_word(text: str) -> bool:
    return (
        len(text) <= _LONGEST_WORD
        and not re.search(r"\d", text)
        and not (text.casefold() in _CALENDAR or MONTH.fullmatch(text))
    )


def keys_in(content: Content) -> set[str]:
    """The values of its columns in which none comes twice, or the keys of its JSON."""
    columns = ((cells, len(grid.rows)) for grid in content.grids for _, cells in grid.columns())
    unique = [cells for cells, rows in columns if len(cells) == rows]
    return set(re.findall(r'"([^"\n]+)"\s*:', content.text)).union(*unique)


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
        content.frame and digest_of(content.frame),
        () if content.grids else traits.line_forms(content.text),
        content.is_cut,
        content.is_unread,
    )


def _table(grid: Grid) -> Table:
    rows = [row for row in grid.rows if any(row)]
    columns = list(zip_longest(*rows, fillvalue=""))
    columns += [("",) * len(rows)] * (len(grid.header) - len(columns))
    once = list(zip_longest(*dict.fromkeys(map(tuple, rows)), fillvalue=""))
    fields, amounts, has_key = [], [], False
    for place, (name, cells) in enumerate(zip(grid.header, columns, strict=False)):
        values = {cell.strip() for cell in cells if cell[:1] != "="} - {""}
        forms = {value.translate(NINES) for value in values}
        kinds = tuple(sorted(set(map(_kind, forms))))
        is_amount = kinds == ("numbers",) and not traits.is_id(name)
        amounts.append([float(cell) for cell in cells if is_amount and cell.strip() in values])
        distinct = once[place] if place < len(once) else ()
        is_first_id = not place and traits.has_digits(distinct) and "dates" not in "".join(kinds)
        own = tuple(traits.of_column(distinct, is_key=is_first_id or traits.is_id(name)))
        fields.append(_column(name, kinds, own, set(distinct), set(amounts[-1])))
        has_key |= (
            not is_amount and len(values) == len(distinct) > 1 and traits.has_digits(distinct)
        )
    found = list(traits.of_rows(len(grid.header), rows, amounts, grid.left_out))
    found += [traits.REPEATS] if once and len(once[0]) < len(rows) else []
    edges = [*rows[:_EDGE_ROWS], *rows[-_EDGE_ROWS:]] if has_key and len(fields) > 1 else []
    digests = tuple(sorted(set(map(row_digest, edges))))
    return Table(grid.sheet, tuple(fields), grid.length, tuple(found), digests)


def _column(
    name: str, kinds: tuple[str, ...], own: tuple[str, ...], values: set[str], numbers: set[float]
) -> Column:
    sizes = [min(abs(number), 1e300) for number in numbers] if len(numbers) > 1 else [0]
    lean = sum((number > 0) - (number < 0) for number in numbers) / max(len(numbers), 2)
    word = min(values) if len(values) == 1 else ""
    return Column(
        name,
        kinds,
        own,
        float(f"{median_low(sizes):.0e}"),
        float(f"{min(filter(None, sizes), default=0):.0e}"),
        float(f"{max(sizes):.0e}"),
        round(lean) if abs(lean) >= _ONE_SIGN else 0,
        digest_of(word)[:8] if word and _is_word(word) else "",
    )


def _kind(form: str) -> str:
    return next((kind for kind, sign in _KINDS.items() if re.fullmatch(sign, form)), "text")
