"""How an input or an output is no longer like those that a script was proven on."""

import re
from collections.abc import Iterator, Sequence

from autoagent.core.text import listed
from autoagent.jobs import traits
from autoagent.jobs.shapes import Column, Shape, Table

_NAMED = 8
_OTHER_UNIT = 40
"""Cents for euros make it 100, less what the figures move by themselves."""
_FEW_ROWS, _FEWEST_ALIKE, _LEEWAY = 10, 4, 4
DROPS_REPEATS = re.compile(r"duplicate|distinct|fromkeys|\bseen\b|uniq|sort -u", re.I)
_TESTS_SIGN = re.compile(r"[<>]=? ?0(?![.\d])|\babs\(")
_SPLITS_LINES = re.compile(r"""\.split\(['"][,;]|\b(?:awk|cut) |IFS=""")
_BY_NAME = re.compile(r"DictReader|read_csv|read_excel|query_table|edit_table|json\.load")
_ALL_SHEETS = re.compile(r"sheet_name=None|\.(?:worksheets|sheetnames)\b(?!\[)|\bin (?:wb|book)\b")
_ELSE = re.compile(r"""\b(?:else|if not|or f?['"])""")
_BY_PLACE = re.compile(
    r"csv\.reader|\.iloc\[[^\]]*,|\.iat\b|iter_rows|iter_cols|\.cell\(|\.columns *[=\[]|\bnames *="
    r"|header *= *None|usecols *= *[\[(]? *\d|\.split\(|readlines|\b(?:awk|cut|cat|tail|paste) "
    r"|\.values\b(?!\()|itertuples|set_cells|(?i:union(?! all by name| by name))|\b(?:row|r)\[\d"
    r"|\.values\(\)\)"
)


def input_changes(
    path: str, shape: Shape, known: Sequence[tuple[str, Shape]], code: str
) -> Iterator[str]:
    """`known` are the inputs that the script was proven on, and then those of its last run."""
    if shape.is_unread:
        yield f"{path} cannot be read, so its columns cannot be compared with the last run's."
        return
    own = dict(known).get(path)
    if own and own.is_cut and not own.tables and shape.tables:
        return  # Its columns were not recorded.
    tables = [table for _, each in known for table in each.tables]
    had_rows = any(t.rows for t in (own.tables if own else tables))
    if not shape.lines or (shape.tables and had_rows and not any(t.rows for t in shape.tables)):
        if not own or own.lines:
            yield f"{path} is empty."
        return
    if own and own.tables and not shape.tables:
        yield f"{path} is no longer a table that can be read."
    separators = {each.separator for _, each in known} - {""}
    if shape.separator and separators and shape.separator not in separators:
        yield f"The columns of {path} are now separated by {shape.separator}s."
        return
    if own and own.tables and shape.tables and not _ALL_SHEETS.search(code):
        was, now = ([table.sheet for table in each.tables] for each in (own, shape))
        if len(now) > len(was):
            yield f"{path} has a new sheet."
        elif any(name in was and was.index(name) != at for at, name in enumerate(now)):
            yield f"The sheets of {path} are in another order."
    peers = [each for name, each in known if name == path or (not own and _is_like(shape, each))]
    if len(frames := {each.frame for each in peers}) == 1 and shape.frame not in frames:
        yield f"What stands around the data in {path} has changed: a title, a tag or a next page."
    forms = {form for each in peers for form in each.line_forms}
    is_log = len(forms) == 1 and "9" in min(forms) and sum(p.lines for p in peers) >= _FEWEST_ALIKE
    if is_log and set(shape.line_forms) - forms:
        yield f"{path} now has lines of another form."
    tables = [table for each in peers if own for table in each.tables] or tables
    for table in shape.tables if tables else ():
        where = f"{path} ({table.sheet})" if table.sheet and len(shape.tables) > 1 else path
        yield from _table_changes(where, table, tables, code)


def _is_like(shape: Shape, other: Shape) -> bool:
    return {table.columns for table in shape.tables} == {table.columns for table in other.tables}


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
    seen = {trait for other in alike for trait in other.traits}
    # Without an id or a date, two rows may well be alike.
    if DROPS_REPEATS.search(code) or not all(other.edges for other in alike):
        seen.add(traits.REPEATS)
    yield from (f"{where} now has {trait}." for trait in table.traits if trait not in seen)
    if table.rows * _FEW_ROWS < (fewest := min(other.rows for other in alike)):
        yield f"{where} has gone from {fewest:,} rows to {table.rows:,}."
    named = [name for name in was if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", code, re.I)]
    for field in table.fields:
        if field.name in was:
            earlier = [other.fields[was.index(field.name)] for other in alike]
            is_used = field.name in named or not named
            rows = sum(other.rows for other in alike)
            if change := _column_change(field, earlier, rows, code, is_used=is_used):
                yield f'The column "{field.name}" of {where} {change}.'
        elif any(field.name in other.columns for other in known):
            continue
        elif field.largest or traits.NO_FLAG not in field.traits:  # A fee, but not a remark.
            yield f'{where} has a new column, "{field.name}".'


def _column_change(
    now: Column, earlier: Sequence[Column], rows: int, code: str, *, is_used: bool
) -> str | None:
    """`rows` is how many rows `earlier` stands for."""
    kinds = {kind for each in earlier for kind in each.kinds}
    if kinds and (new := set(now.kinds) - kinds) and "text" not in kinds.intersection(now.kinds):
        return f"had only {' and '.join(sorted(kinds))}, and now has {' and '.join(sorted(new))}"
    if now.sign and {-now.sign} == {each.sign for each in earlier}:
        return "has numbers that have changed their sign"
    sizes = [each.size for each in earlier if each.size]
    if now.size and sizes and not min(sizes) / _OTHER_UNIT < now.size < max(sizes) * _OTHER_UNIT:
        return f"is around {now.size:g}, not {sizes[-1]:g}"
    if is_used and (beyond := _out_of_range(now, earlier, rows)):
        return beyond
    # A script can ignore a currency or a unit only while there is one.
    words = {each.word for each in earlier}
    is_constant = len(words) == 1 and "" not in words and rows >= _FEWEST_ALIKE
    if is_constant and now.kinds and now.word not in words:
        return "had one value throughout, and now has another"
    seen = {trait for each in earlier for trait in each.traits}
    if rows < _FEWEST_ALIKE or DROPS_REPEATS.search(code):
        seen.add(traits.IDS_REPEAT)
    if _TESTS_SIGN.search(code):
        seen.add(traits.NEGATIVE)
    matters = {traits.QUOTED: bool(_SPLITS_LINES.search(code)), traits.IDS_REPEAT: True}
    found = (trait for trait in now.traits if trait not in seen and matters.get(trait, is_used))
    return next((f"now has {trait}" for trait in found), None)


def _out_of_range(now: Column, earlier: Sequence[Column], rows: int) -> str | None:
    """The closer together the numbers were, the less far they may go."""
    if not (now.largest and (sized := [each for each in earlier if each.largest])):
        return None
    low, high = min(each.smallest for each in sized), max(each.largest for each in sized)
    spread = high / low if rows > _FEWEST_ALIKE else _OTHER_UNIT
    factor, was = min(spread * _LEEWAY, _OTHER_UNIT), f"and it had been about {low:g} to {high:g}"
    if now.largest > high * factor:
        return f"reaches about {now.largest:g}, {was}"
    if spread < _LEEWAY and now.smallest < low / factor / 2:
        return f"falls to about {now.smallest:g}, {was}"
    return None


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
    is_ragged, was_ragged = (any(traits.RAGGED in t.traits for t in s.tables) for s in (shape, was))
    if is_ragged and not was_ragged:
        yield f"{name} now has {traits.RAGGED}."


def _names(columns: Sequence[str]) -> str:
    return listed([f'"{name}"' for name in columns], _NAMED)
