"""Excel files from before 2007, through xlrd. They store values, so nothing is computed."""

import io
import struct
from collections.abc import Iterator
from typing import Any

import xlrd

from autoagent.documents import limits
from autoagent.documents.limits import ENCRYPTED, SoundFileError
from autoagent.documents.marks import LOWERED, RAISED, Run, Style, comment
from autoagent.documents.number_formats import BUILT_IN, number_text
from autoagent.documents.sheets import Sheet, address, margin_notes
from autoagent.documents.symbols import in_font

# The record that opens a chart.
_CHART = struct.pack("<4H", 0x809, 16, 0x600, 0x20)
_MARGINS = {0x14: "Header", 0x15: "Footer"}
_END_OF_SHEET = 0x0A
_NUMBERS = (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE)


def old_excel_sheets(data: bytes, *, rounded: bool = False) -> Iterator[Sheet]:
    try:
        book = xlrd.open_workbook(
            file_contents=data,
            formatting_info=True,
            ragged_rows=True,
            on_demand=True,  # Keeps the records, for the margins.
            logfile=io.StringIO(),
        )
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise SoundFileError(ENCRYPTED) from error
        raise
    sources = book.sheets()
    if sum(s.row_len(row) for s in sources for row in range(s.nrows)) > limits.MAX_CELLS:
        raise limits.past_limit(limits.MAX_CELLS, "cells")
    for source in sources:
        sheet = Sheet(source.name, bool(source.visibility))
        for row in range(source.nrows):
            for column in range(source.row_len(row)):
                runs = list(_runs(book, source, row, column, rounded))
                if any(text.strip() for text, _ in runs):
                    is_number = source.cell_type(row, column) in _NUMBERS
                    sheet.put((row + 1, column + 1), runs, is_number=is_number)
        sheet.margins += _margins(book, source.number)
        sheet.hidden_rows = [at + 1 for at, row in source.rowinfo_map.items() if row.hidden]
        sheet.hidden_columns = [at + 1 for at, c in source.colinfo_map.items() if c.hidden]
        for top, bottom, left, right in source.merged_cells:
            sheet.merged.append(f"{address((top + 1, left + 1))}:{address((bottom, right))}")
        for (row, column), note in source.cell_note_map.items():
            sheet.notes.append(
                comment(note.author.strip(), note.text, address((row + 1, column + 1)))
            )
        if source is sources[-1]:
            charts = "It has a chart. " * (_CHART in data)
            sheet.notes.append(f"[{charts}The formulas and drawings of an .xls file are not read.]")
        yield sheet


def _margins(book: Any, number: int) -> Iterator[str]:
    """xlrd passes over these records, which come before a sheet's cells."""
    at = book._sh_abs_posn[number] if book.biff_version >= 50 else len(book.mem)
    while at + 4 <= len(book.mem):
        kind, size = struct.unpack_from("<HH", book.mem, at)
        record, at = book.mem[at + 4 : at + 4 + size], at + 4 + size
        if kind in _MARGINS and size > 2:
            if book.biff_version >= 80:
                code = xlrd.biffh.unpack_unicode(record, 0)
            else:
                code = xlrd.biffh.unpack_string(record, 0, book.encoding)
            yield from margin_notes(_MARGINS[kind], code)
        if kind in (_END_OF_SHEET, max(_MARGINS)):
            return


def _runs(book: Any, sheet: Any, row: int, column: int, rounded: bool) -> Iterator[Run]:
    cell = sheet.cell(row, column)
    look = book.xf_list[cell.xf_index]
    if cell.ctype in _NUMBERS:
        own = book.format_map.get(look.format_key)
        code = BUILT_IN.get(look.format_key) or (own and own.format_str) or ""
        text = number_text(cell.value, code, from_1904=bool(book.datemode), rounded=rounded)
    elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
        text = str(bool(cell.value)).upper()
    elif cell.ctype == xlrd.XL_CELL_ERROR:
        text = xlrd.error_text_from_code.get(cell.value, "#ERROR!")
    else:
        text = cell.value
    link = sheet.hyperlink_map.get((row, column))
    target = link.url_or_path if link and link.type == "url" else ""
    changes = [(0, look.font_index), *sheet.rich_text_runlist_map.get((row, column), ())]
    for (start, index), (end, _) in zip(changes, [*changes[1:], (None, 0)], strict=True):
        font = book.font_list[index]
        script = {1: RAISED, 2: LOWERED}.get(font.escapement, "")
        piece = in_font(text[start:end], font.name)
        yield piece, Style(script, bool(font.struck_out), link=target)
