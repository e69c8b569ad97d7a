"""What was lost on the way from the user's files into a new one.

A new table may hold any selection, join or summary of its sources, so its values are looked up
column by column. It may also spell numbers as it likes: only codes and text must arrive whole.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import product

from autoagent.documents.comparing import values
from autoagent.documents.comparing.cells import column_name, heading
from autoagent.documents.comparing.content import Content, Section, cell
from autoagent.documents.comparing.findings import Loss, Losses, quoted, short
from autoagent.documents.comparing.values import NUMBER, loose, mangling
from autoagent.documents.comparing.versions import compare_contents, read

_CODE = re.compile(r"0\d+|\+\d{6,}|\d{12,}", re.ASCII)
_OF_A_DATE = re.compile(r"month|day|hour|minute|second|week|mm|dd|hh", re.I)
# Words that pandas takes for no value, though they are Namibia or an answer.
_WORDS = ("NA", "None")
_MOST_COLUMNS, _SAMPLED = 200, 100


def losses_in_copy(path: str, data: bytes, sources: Mapping[str, bytes]) -> list[Loss]:
    new, contents = read(path, data), {}
    for name, source in sources.items():
        with suppress(Exception):  # A source that cannot be read gave nothing.
            contents[name] = read(name, source)
    tables = [(name, t) for name, old in contents.items() for t in old.sections if t.rows]
    # With several sources, what looks mangled from one may be just what another holds.
    known = {(heading(t, c), text) for _, t in tables for c, held in _columns(t) for text in held}
    losses = Losses()
    for (name, table), copy in product(tables, new.sections):
        for column, was, now in (*_codes(table, copy), *_words(table, copy)):
            if (kind := mangling(was, now)) and not (now and (heading(copy, column), now) in known):
                example = [f"{quoted(short(was, 40))} → {quoted(short(now, 40))}"]
                place, title = column_name(copy, column), heading(copy, column)
                losses.add(Loss("value", kind, place, 1, "value", example, [now], title, name))
    versions = [
        [replace(loss, source=name) for loss in lost]
        for name, old in contents.items()
        if not old.form and not new.form and (lost := _as_version(old, new)) is not None
    ]
    return [*losses.values(), *min(versions, key=len, default=[])]


def _as_version(old: Content, new: Content) -> list[Loss] | None:
    """What it lacks, if it is the old file saved under another name, with edits."""
    found = compare_contents(old, new)
    sizes = [len(s.rows) + sum(bool(p.text.strip()) for p in s.paragraphs) for s in old.sections]
    lost = {name for x in found.losses.values() if x.way == "section" for name in x.names}
    gone = found.counts["row", "removed"] + found.counts["paragraph", "removed"]
    gone += sum(size for s, size in zip(old.sections, sizes, strict=True) if s.name in lost)
    is_other = {s.noun for s in old.sections} != {s.noun for s in new.sections}
    is_other |= 2 * found.counts["column", "removed"] > sum(s.width for s in old.sections)
    if is_other or 2 * (gone + found.counts["paragraph", "changed"]) > sum(sizes) + (not lost):
        return None
    return [loss for loss in found.losses.values() if loss.way not in ("value", "look")]


def _columns(table: Section) -> Iterator[tuple[int, set[str]]]:
    rows = [row for row in table.rows if row is not table.header]
    for column in range(min(table.width, _MOST_COLUMNS)):
        yield column, {row[column] for row in rows if column < len(row)} - {""}


def _codes(old: Section, new: Section) -> Iterator[tuple[int, str, str]]:
    """Each column of the new table, with a value of the old one and what seems made of it."""
    copies = list(_columns(new))
    for a, held in _columns(old) if copies else ():
        if _OF_A_DATE.fullmatch(name := loose(heading(old, a))):
            continue
        codes = {loose(text): text for text in sorted(filter(_CODE.fullmatch, held))}
        garbled = {t.encode().decode("latin-1"): t for t in held if not t.isascii()}
        if not (codes or garbled):
            continue
        keys = {*map(loose, held)}
        named = [(b, texts) for b, texts in copies if name and name == loose(heading(new, b))]
        for b, texts in named or [copy for copy in copies if _is_renamed(copy[1], keys)]:
            for text in sorted(texts - held):
                was = codes.get(loose(text)) or garbled.get(text)
                if was and mangling(was, text) != values.SPELLING:
                    yield b, was, text


def _is_renamed(texts: set[str], keys: set[str]) -> bool:
    """Small numbers may be a count or a rank, which only looks like the codes."""
    sample = [loose(text) for text in sorted(texts)[:_SAMPLED]]
    known = [key for key in sample if key in keys]
    return "1" not in texts and any(len(k) > 2 for k in known) and len(known) >= 0.9 * len(sample)


def _words(old: Section, new: Section) -> Iterator[tuple[int, str, str]]:
    """A blank is a lost word only in a row that is otherwise that word's."""
    places = {loose(name): b for b, name in enumerate(new.header) if name}
    shared = {a: places[loose(n)] for a, n in enumerate(old.header) if loose(n) in places}
    for a, held in _columns(old):
        # Among numbers, such a word does stand for no value.
        if a not in shared or held.isdisjoint(_WORDS) or any(map(NUMBER.fullmatch, held)):
            continue
        others = [column for column in shared if column != a]
        had = {
            (cell(row, a), *(loose(cell(row, c)) for c in others))
            for row in old.rows
            if cell(row, a) in ("", *_WORDS)
        }
        for row in new.rows if others else ():
            if not cell(row, shared[a]):
                rest = [loose(cell(row, shared[c])) for c in others]
                for word in () if ("", *rest) in had else _WORDS:
                    if (word, *rest) in had:
                        yield shared[a], word, ""
