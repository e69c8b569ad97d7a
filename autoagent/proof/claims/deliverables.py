"""The files that a run wrote for people, as passages, and which of their figures it typed."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import groupby, islice
from pathlib import PurePosixPath
from typing import NamedTuple

from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError
from autoagent.core.text import suffix_of
from autoagent.documents.bounds import bounded
from autoagent.documents.typed_cells import typed_cells
from autoagent.proof.claims.numbers import RUN, numerals_in
from autoagent.proof.claims.passages import (
    Passage,
    json_passages,
    markdown_passages,
    table_passages,
)
from autoagent.proof.claims.reading import Reading
from autoagent.proof.claims.typed import Typed, values_of
from autoagent.proof.evidence import Evidence
from autoagent.proof.weakened_tests import is_test

MAX_FILES = 50
MAX_CHARACTERS = 1_000_000
MAX_CELLS = 50_000
_PROSE = (".md", ".markdown", ".txt", ".rst", ".tex")
_DOCUMENTS = (".docx", ".pptx", ".pdf", ".odt", ".odp")
_PAGES = (".html", ".htm")
_TABLES = (".csv", ".tsv")
_WORKBOOKS = (".xlsx", ".xlsm")
_FOR_PROGRAMS = re.compile(
    r"(?i)(?:(?:requirements|constraints).*|cmakelists|robots)\.txt|licen[cs]e\.\w+"
)
_LONG_TEXT = 100_000
_SHORT_COLUMN = 50
_BESIDE = 8


class Content(NamedTuple):
    passages: list[Passage]
    formulas: str = ""
    """The value of each formula, a line each."""
    is_cut: bool = False

    @property
    def text(self) -> str:
        rows = groupby(self.passages, lambda passage: id(passage.row or passage))
        return "\n".join(" | ".join(passage.text for passage in row) for _, row in rows)


class Written(NamedTuple):
    path: str
    now: Content
    before: Content


def written_files(evidence: Evidence, reading: Reading) -> tuple[list[Written], list[str]]:
    """And the names of those that could not be read whole."""
    kinds = (*_PROSE, *_DOCUMENTS, *_PAGES, *_TABLES, *_WORKBOOKS, ".json")
    paths = [
        path
        for path in evidence.changes
        if path.lower().endswith(kinds)
        and path in evidence.touched
        and reading.is_own(path)
        and (path in evidence.goals or not (is_test(path) or path.endswith(".json")))
        and not _FOR_PROGRAMS.fullmatch(PurePosixPath(path).name)
    ]
    paths.sort(key=lambda path: (PurePosixPath(path).name not in evidence.goals, path.count("/")))
    written, left = [], paths[MAX_FILES:]
    for path in paths[:MAX_FILES]:
        change = evidence.changes[path]
        with suppress(CommandError):  # That it does not open is another doubt's matter.
            file = _written(path, evidence.content(change.after), evidence.content(change.before))
            written.append(file)
            left += [path] if file.now.is_cut else []
    return written, left


def _written(path: str, new: bytes | None, old: bytes | None) -> Written:
    if suffix_of(path) == ".txt" and old and len(old) > _LONG_TEXT and new and new.startswith(old):
        # Parsing a long list or log takes seconds, and only the lines added to it can be claims.
        kept = decode(old).text
        added = decode(new).text[len(kept) :].encode(errors="replace")
        kept = kept[-MAX_CHARACTERS:]
        return Written(path, _content(added, path), Content([Passage(kept, kept)]))
    before = Content([])
    with suppress(CommandError):
        before = _content(old, path)
    return Written(path, _content(new, path), before)


def _content(data: bytes | None, path: str) -> Content:
    from autoagent.documents import document_text, is_document

    suffix = suffix_of(path)
    if not data:
        return Content([])
    if suffix in _WORKBOOKS and is_document(data, path):
        sheets, formulas, is_cut = bounded(path, typed_cells, data, MAX_CELLS, RUN)
        passages = [p for group, rows in enumerate(sheets) for p in table_passages(rows, group)]
        return Content(passages, formulas, is_cut)
    if suffix == ".json":
        return Content(json_passages(decode(data[:MAX_CHARACTERS]).text))
    if suffix in _TABLES:
        rows = list(_delimited(decode(data).text))
        return Content(table_passages(rows), is_cut=sum(map(len, rows)) >= MAX_CELLS)
    text = document_text(data, path) if is_document(data, path) else decode(data).text
    if suffix in _PAGES:
        from autoagent.documents.html import html_text

        text = html_text(text, path)
    if suffix != ".md":  # Only there does an indent make code.
        text = "\n".join(line.lstrip() for line in text.splitlines())
    return Content(markdown_passages(text[:MAX_CHARACTERS]), is_cut=len(text) > MAX_CHARACTERS)


def _delimited(text: str) -> Iterator[list[tuple[str, str]]]:
    from autoagent.documents.delimited import delimiter_of

    lines, cells = list(islice(io.StringIO(text, newline=""), MAX_CELLS)), 0
    with suppress(csv.Error):
        for row in csv.reader(lines, delimiter=delimiter_of(lines)) if lines else ():
            yield [("", "" if cell.startswith("=") else cell.strip()) for cell in row]
            if (cells := cells + len(row)) >= MAX_CELLS:
                return


def typed_in(file: Written, typed: Typed, by_code: bool) -> Callable[[Passage, int, int], bool]:
    """Code may compute a number that also stands in it, such as 365, so that takes more to show."""
    old_cells = {passage.text for passage in file.before.passages}
    old_text = file.before.text
    columns: Counter[tuple[int, bool]] = Counter()

    def is_known(text: str) -> bool:
        values = [
            v
            for run in RUN.findall(text)[:1]
            for _, n in numerals_in(run, every_way=False)
            for v in values_of(n)
        ]
        return any(typed.has(value) or ("%" in text and typed.has(value / 100)) for value in values)

    for passage in file.now.passages if by_code else ():
        if passage.kind == "cell" and RUN.search(passage.prose):
            columns[id(passage.header), is_known(passage.prose)] += 1

    def is_typed(passage: Passage, start: int, end: int) -> bool:
        text, left = passage.text[start:end], passage.text[max(start - _BESIDE, 0) : start]
        if passage.text in old_cells or (left and left + text in old_text):
            return False
        if not RUN.match(text) or len(text.split()) > 3:
            return typed.has_words(text)
        if not is_known(text):
            return False
        if not by_code:
            return True
        known, others = (columns[id(passage.header), each] for each in (True, False))
        is_long = sum(map(str.isdigit, text.strip("0.,"))) > 2
        if passage.kind == "cell" and (known >= others or (is_long and others < _SHORT_COLUMN)):
            return True
        beside = (left + text, passage.text[start : end + _BESIDE])
        is_in_words = any(each != text and each in typed.text for each in beside)
        return is_in_words or (is_long and passage.kind != "cell")

    return is_typed
