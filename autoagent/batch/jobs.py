"""A batch file: JSON Lines, CSV as spreadsheets save it, or one goal a line."""

import csv
import hashlib
import io
import json
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from autoagent.batch.saved_job import SavedJob
from autoagent.core.decoding import decode
from autoagent.core.errors import UsageError, did_you_mean
from autoagent.core.text import encodable, listed, one_line
from autoagent.jobs.parameters import as_text

MAX_FILE_BYTES = 50_000_000
MAX_JOBS = 100_000
MAX_ID_CHARACTERS = 60
MAX_ROWS_ABOVE_HEADER = 20
RESULTS = "results.jsonl"

_COLUMNS = {"goal": "goal", "id": "id", "check": "check", "files": "files"}
_COLUMNS |= {"goals": "goal", "checks": "check", "file": "files"}
# Before a parameter's name, so that one may be called "file" or "goal".
_PARAMETER = "="
_SAFE_ID = re.compile(r"\w([\w .+@=-]*[\w+@=-])?")
# The first one is in no text, so a single column keeps its commas and semicolons.
_DELIMITERS = "\x1f,;\t|"

_Row = tuple[int, list[tuple[str, object]]]
"""A line number, and each value under its column's name."""


@dataclass(frozen=True)
class Job:
    id: str
    goal: str
    check: str | None
    files: Path | None
    values: Mapping[str, str] | None = None
    """For a saved job: its parameters. `goal` is then only shown."""
    replaces_inputs: bool = False
    """For a saved job: the row has files of its own, so those of the job's `-f` are not taken."""


class _Columns:
    def __init__(self, saved: SavedJob | None) -> None:
        self.saved, self._known = saved, dict(_COLUMNS)
        self.leading = {"goal"}
        """A header names one of these."""
        if saved:
            own = {name.casefold(): _PARAMETER + name for name in saved.parameters}
            self._known = {name: name for name in ("id", "check", "files")} | own
            self.leading = {*own.values(), "files"}
        self.names = [name.removeprefix(_PARAMETER) for name in dict.fromkeys(self._known.values())]

    def of(self, name: str) -> str | None:
        return self._known.get(re.sub(r"[ -]", "_", name.strip().casefold()))


class _LineError(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


def read_jobs(path: Path, warn: Callable[[str], None], saved: SavedJob | None = None) -> list[Job]:
    """Every job of the file, or a `UsageError` for its first fault."""
    text, columns = _text_of(path, warn), _Columns(saved)
    try:
        rows = list(islice(_rows(text, path.suffix.lower(), columns), MAX_JOBS + 1))
        if len(rows) > MAX_JOBS:
            raise UsageError(f"{path} holds over {MAX_JOBS:,} jobs. Split it.")
        unknown = sorted(
            {name for _, row in rows for name, _ in row if name and not columns.of(name)}
        )
        if saved:
            _refuse_misspelt(unknown, rows, saved, columns)
        jobs = list(_jobs(rows, path.parent, columns))
    except _LineError as error:
        raise UsageError(f"{path}, {error}") from None
    if not jobs:
        raise UsageError(f"{path} holds no {'row' if saved else 'goal'}.")
    if unknown:
        known = f"{', '.join(columns.names[:-1])} and {columns.names[-1]}"
        names = one_line(", ".join(unknown), 200)
        warn(f"Ignoring these columns of {path}: {names}. Known: {known}.")
    return jobs


def _refuse_misspelt(
    unknown: list[str], rows: list[_Row], saved: SavedJob, columns: _Columns
) -> None:
    """Ignored, such a column would give every row the parameter's default."""
    given = {columns.of(name) for _, row in rows for name, _ in row}
    lacking = [name for name in saved.parameters if _PARAMETER + name not in given]
    for name in unknown[:MAX_ROWS_ABOVE_HEADER]:
        if hint := did_you_mean(name.casefold(), lacking, 0.8):
            raise _LineError(rows[0][0], f'the job has no parameter "{one_line(name, 60)}".{hint}')


def _text_of(path: Path, warn: Callable[[str], None]) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read the batch file {path}: {error.strerror}.") from error
    if len(data) > MAX_FILE_BYTES:
        raise UsageError(f"{path} is over {MAX_FILE_BYTES:,} bytes. Split it.")
    if (decoded := decode(data)).binary:
        raise UsageError(f"{path} is not text. Save it as CSV, JSON Lines or plain text.")
    if not decoded.encoding.startswith("utf"):
        warn(f"{path} was read as {decoded.encoding}. If goals look wrong, save it as UTF-8.")
    # Joined files have byte order marks inside, and DOS ended a file with Ctrl-Z.
    return re.sub(r"(\r\n?|\n)\ufeff?", "\n", decoded.text).rstrip("\x1a")


def _rows(text: str, suffix: str, columns: _Columns) -> Iterator[_Row]:
    lines = ((n, line.strip()) for n, line in enumerate(text.split("\n"), 1) if line.strip())
    if suffix in (".jsonl", ".ndjson", ".json") or re.match(r'\s*\{\s*"', text):
        return (_json_row(n, line, as_typed=bool(columns.saved)) for n, line in lines)
    csv.field_size_limit(MAX_FILE_BYTES)
    known, delimiter, header = _find_header(text, columns)
    if known > 1 or (known and (not header or suffix in (".csv", ".tsv"))):
        return _table_rows(text, delimiter, header)
    if columns.saved:
        raise _LineError(1, f"a header must name the columns, of {listed(columns.names, 20)}.")
    if suffix in (".csv", ".tsv") and text.strip():
        raise _LineError(
            1,
            f'none of the first {MAX_ROWS_ABOVE_HEADER} rows is a header with a "goal" column. '
            "Add one, or name the file .txt for one goal a line.",
        )
    return ((n, [("goal", line)]) for n, line in lines if line.split()[0] != "#")


def _json_row(number: int, line: str, *, as_typed: bool) -> _Row:
    try:
        row = json.loads(line, parse_float=str if as_typed else float)  # 1.10 is not 1.1.
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "too large or too deep")
        raise _LineError(number, f"this is not JSON ({cause}). Put one object a line.") from None
    if not isinstance(row, dict):
        raise _LineError(number, 'each line must be one object, such as {"goal": "..."}.')
    return number, list(row.items())


def _find_header(text: str, columns: _Columns) -> tuple[int, str, int]:
    """The row that names most columns: how many, with which delimiter, and its index."""
    best = (0, "", 0)
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for index, cells in enumerate(islice(reader, MAX_ROWS_ABOVE_HEADER)):
            known = set(filter(None, map(columns.of, cells)))
            if known & columns.leading and len(known) > best[0]:
                best = (len(known), delimiter, index)
    return best


def _table_rows(text: str, delimiter: str, header: int) -> Iterator[_Row]:
    # A quote that is never closed would swallow the rows below it, and this last one too.
    source = io.StringIO(f"{text}\n\n")
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True)
    names = [name.strip() for name in next(islice(reader, header, None))]
    line, end = reader.line_num + 1, text.count("\n") + 2
    for cells in reader:
        if cells and reader.line_num == end:
            raise _LineError(line, "a quote opens here, and is never closed.")
        if any(cell.strip() for cell in cells[len(names) :]):
            problem = f'more cells than the header has. Quote text that holds "{delimiter}".'
            raise _LineError(line, problem)
        if any(stripped := [cell.strip() for cell in cells]) and stripped != names:
            yield line, list(zip(names, cells, strict=False))
        line = reader.line_num + 1


def _jobs(rows: list[_Row], folder: Path, columns: _Columns) -> Iterator[Job]:
    lines: dict[str, int] = {}
    repeats: Counter[str] = Counter()
    for line, row in rows:
        values, parameters = _values(line, row, columns), None
        if columns.saved:
            own = {n[1:]: text for n, text in values.items() if n[0] == _PARAMETER and text}
            try:
                parameters = columns.saved.values(own)
            except UsageError as error:
                raise _LineError(line, error.for_terminal()) from None
            values["goal"] = " ".join(own.values()) or values.get("files") or columns.saved.name
        if not (goal := values.get("goal")):
            raise _LineError(line, 'there is no "goal".')
        if not (name := values.get("id")):
            name = _id_from(
                unicodedata.normalize("NFC", goal), values.get("check"), values.get("files")
            )
            repeats[name] += 1
            name += f"-{repeats[name]}" * (repeats[name] > 1)
        # Many disks do not tell "A" from "a".
        key = unicodedata.normalize("NFC", name).casefold()
        if not _SAFE_ID.fullmatch(name) or len(name) > MAX_ID_CHARACTERS or key == RESULTS:
            raise _LineError(
                line,
                f'the id "{one_line(name, 80)}" is not a safe folder name. Use at most '
                f"{MAX_ID_CHARACTERS} letters, digits, and - _ . between them.",
            )
        if lines.setdefault(key, line) != line:
            raise _LineError(line, f'the id "{name}" is a duplicate of that on line {lines[key]}.')
        files = folder / os.path.expanduser(values["files"]) if values.get("files") else None
        if files and not (os.path.isdir(files) or os.path.isfile(files)):
            raise _LineError(line, f'"files" names {files}, which is not there.')
        if columns.saved and parameters is not None:  # Its id was made from the row's own words.
            goal = columns.saved.goal(parameters)
        replaces = bool(columns.saved and files)
        yield Job(name, goal, values.get("check") or None, files, parameters, replaces)


def _values(line: int, row: list[tuple[str, object]], columns: _Columns) -> dict[str, str]:
    values: dict[str, str] = {}
    for name, value in row:
        if not (column := columns.of(name)) or value is None:
            continue
        if column in values:
            raise _LineError(line, f'there are two columns for "{column.lstrip(_PARAMETER)}".')
        if column[0] == _PARAMETER and isinstance(value, int):
            value = as_text(value)
        if not (isinstance(value, str) or (column == "id" and type(value) is int)):
            raise _LineError(line, f'"{name}" must be text, not {one_line(json.dumps(value), 60)}.')
        values[column] = encodable(str(value)).replace("\0", "").strip()
    return values


def _id_from(goal: str, check: str | None, files: str | None) -> str:
    """From the job's own words, so that it stays the same when other lines come and go."""
    words = "-".join(re.findall(r"[^\W_]+", goal[:200].lower()))[:32].rstrip("-") or "job"
    digest = hashlib.sha256(json.dumps([goal, check or "", files or ""]).encode()).hexdigest()
    return f"{words}-{digest[:8]}"
