"""How an input or an output is no longer like those that a script was proven on."""

import re
from collections.abc import Iterator, Mapping, Sequence

from autoagent.core.text import listed
from autoagent.jobs.shapes import Shape, Table

_NAMED = 8
_OTHER_UNIT = 40
"""Cents for euros make it 100, less what the figures move by themselves."""
_BY_NAME = re.compile(r"DictReader|read_csv|read_excel|query_table|edit_table|json\.load")
_ALL_SHEETS = re.compile(r"sheet_name=None|\.(?:worksheets|sheetnames)\b(?!\[)|\bin (?:wb|book)\b")
_ELSE = re.compile(r"""\b(?:else|if not|or f?['"])""")
_BY_PLACE = re.compile(
    r"csv\.reader|\.iloc\[[^\]]*,|\.iat\b|iter_rows|iter_cols|\.cell\(|\.columns *[=\[]|\bnames *="
    r"|header *= *None|usecols *= *[\[(]? *\d|\.split\(|readlines|\b(?:awk|cut|cat|tail|paste) "
    r"|\.values\b(?!\()|itertuples|set_cells|(?i:union(?! all by name| by name))|\b(?:row|r)\[\d"
    r"|\.values\(\)\)"
)


def input_changes(path: str, shape: Shape, known: Mapping[str, Shape], code: str) -> Iterator[str]:
    own = known.get(path)
    tables = [table for each in known.values() for table in each.tables]
    had_rows = any(t.rows for t in (own.tables if own else tables))
    if not shape.lines or (shape.tables and had_rows and not any(t.rows for t in shape.tables)):
        if not own or own.lines:
            yield f"{path} is empty."
        return
    if own and own.tables and not shape.tables:
        yield f"{path} is no longer a table that can be read."
    separators = {each.separator for each in known.values()} - {""}
    if shape.separator and separators and shape.separator not in separators:
        yield f"The columns of {path} are now separated by {shape.separator}s."
        return
    if own and len(shape.tables) > len(own.tables) > 0 and not _ALL_SHEETS.search(code):
        yield f"{path} has a new sheet."
    for table in shape.tables if tables else ():
        where = f"{path} ({table.sheet})" if table.sheet and len(shape.tables) > 1 else path
        yield from _table_changes(where, table, own.tables if own and own.tables else tables, code)


def _table_changes(where: str, table: Table, known: Sequence[Table], code: str) -> Iterator[str]:
    now = table.columns

    def likeness(other: Table) -> tuple[bool, bool, int]:
        shared = set(other.columns) & set(now)
        return other.columns == now, shared == set(other.columns) and bool(shared), len(shared)

    was = max(known, key=likeness).columns
    if not table.rows or not was:
        return
    if lost := [name for name in was if name not in now]:
        new = [name for name in now if name not in was]
        has = f", and has {_names(new)}" if new else ""
        yield f"{where} lacks the column {_names(lost)}{has}."
        return
    if now[: len(was)] != was and (_BY_PLACE.search(code) or not _BY_NAME.search(code)):
        yield f"The columns of {where} are in another order, and the script may go by their place."
    alike = [other for other in known if other.columns == was]
    if table.is_ragged and not any(other.is_ragged for other in alike):
        yield f"{where} has a row with more cells than it has columns."
    if table.has_total and not any(other.has_total for other in alike):
        yield f"{where} now ends in a row of totals."
    for place, name in enumerate(was):
        kinds = {kind for other in alike for kind in other.kinds[place]}
        sizes = [size for other in alike if (size := other.sizes[place])]
        own, size = set(table.kinds[now.index(name)]), table.sizes[now.index(name)]
        is_mixed = "text" in own & kinds
        if kinds and not own and name in code and table.rows > 1:
            yield f'The column "{name}" of {where} is empty.'
        elif kinds and own - kinds and not is_mixed:
            had, has = (" and ".join(sorted(each)) for each in (kinds, own - kinds))
            yield f'The column "{name}" of {where} had only {had}, and now has {has}.'
        elif (sign := table.signs[now.index(name)]) and {-sign} == {t.signs[place] for t in alike}:
            yield f'The numbers in the column "{name}" of {where} have changed their sign.'
        elif size and sizes and not min(sizes) / _OTHER_UNIT < size < max(sizes) * _OTHER_UNIT:
            yield f'The column "{name}" of {where} is around {size:g}, not {sizes[-1]:g}.'


def hollowness(name: str, shape: Shape, was: Shape, code: str) -> Iterator[str]:
    had_rows = any(table.rows for table in was.tables)
    # "Nothing is overdue." has no figure either, and the script means it.
    is_meant = not shape.has_digits and _ELSE.search(code)
    if (was.lines and not shape.lines) or (had_rows and not any(t.rows for t in shape.tables)):
        yield f"{name} is empty, and last time it was not."
    elif was.has_figures and not (shape.has_figures or is_meant):
        yield f"{name} has no figure but 0, and last time it had."


def output_changes(name: str, shape: Shape, was: Shape, code: str) -> Iterator[str]:
    if shape.has_gaps and not was.has_gaps and not re.search(r"None\.?['\"]", code):
        yield f"{name} now says NaN, None or the like."
    if any(t.is_ragged for t in shape.tables) and not any(t.is_ragged for t in was.tables):
        yield f"{name} now has a row with more cells than it has columns."


def _names(columns: Sequence[str]) -> str:
    return listed([f'"{name}"' for name in columns], _NAMED)
