"""An .xls or .ods workbook's cells, from the readers that `read_file` uses."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from autoagent.documents.comparing.content import Content, Section
from autoagent.documents.sheets import Sheet

_WITH_UNIT = re.compile(r"(-?)[^\d-]*(-?\d+(?:\.\d+)?)\D*")


def sheets_content(sheets: Iterable[Sheet]) -> Content:
    return Content([_section(sheet) for sheet in sheets])


def _section(sheet: Sheet) -> Section:
    parts = {"hidden sheet setting": int(sheet.is_hidden), "merged range": len(sheet.merged)}
    section = Section(sheet.name, "sheet", sheet.name, parts=Counter(parts))
    rows: defaultdict[int, list[str]] = defaultdict(list)
    for (number, column), text in sorted((sheet.cells | sheet.stored).items()):
        if formula := sheet.formulas.get((number, column)):
            section.formulas.add((number, column - 1))
            section.values[number, column - 1] = text
        elif (number, column) in sheet.numbers and (amount := _WITH_UNIT.fullmatch(text)):
            section.values[number, column - 1] = amount[1] + amount[2]
        rows[number] += [*[""] * (column - 1 - len(rows[number])), formula or text]
    for number, cells in rows.items():
        section.add_row(number, cells)
    return section
