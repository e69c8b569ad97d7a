"""A workbook for the tracer. It stands here so that the worker need not import the engine."""

import re

Rows = list[list[tuple[str, str]]]


def typed_cells(data: bytes, room: int, figure: re.Pattern[str]) -> tuple[list[Rows], str, bool]:
    """The typed cells of each sheet, the values of the formulas, and whether some are left out."""
    from autoagent.documents.excel import excel_sheets
    from autoagent.documents.sheets import address

    sheets, formulas = [], []
    for sheet in excel_sheets(data, whole=True):
        columns = sorted({column for _, column in sheet.cells})
        rows: Rows = []
        for number in sorted({row for row, _ in sheet.cells}):
            if (room := room - len(columns)) < 0:
                break
            rows.append([])
            for place in ((number, column) for column in columns):
                name, text = f"{sheet.name}!{address(place)}", sheet.cells.get(place, "")
                formula = sheet.formulas.get(place, "")
                # A formula that is only a number was typed like any other.
                if formula and not figure.fullmatch(formula.lstrip("=+-")):
                    label = rows[-1][0][1][:40] if rows[-1] else ""
                    formulas.append(f"{label} {name}: {text}".lstrip())
                    text = " ".join(formula.split('"')[1:2]) if "HYPERLINK" in formula else ""
                rows[-1].append((name, text))
        sheets.append(rows)
    return sheets, "\n".join(formulas), room < 0
