"""Changing some cells of a workbook or a CSV file."""

import json
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

from pydantic import BeforeValidator

from autoagent.commands.text_files import keep_encoding, text_file
from autoagent.core.call import Call
from autoagent.core.commands import Effect, command
from autoagent.core.errors import CommandError
from autoagent.core.prompts import render
from autoagent.core.text import count_of, listed, one_line
from autoagent.documents.bounds import bounded
from autoagent.workspace.file_kinds import suffixes_in
from autoagent.workspace.paths import Workspace
from autoagent.workspace.textfiles import TextFile

if TYPE_CHECKING:
    from autoagent.documents.editing.setting import CellsSet

WORKBOOKS = (".xlsx", ".xlsm", ".xltx", ".xltm")
_TABLES = (".csv", ".tsv", ".tab", ".psv")
_MOST_SHOWN, _VALUE_CHARACTERS = 40, 80


def _as_mapping(cells: object) -> object:
    """A strict reply has no free object, so this may come as JSON text, or as "B2=5" in a list."""
    if isinstance(cells, str):
        with suppress(ValueError):
            cells = json.loads(cells)
    pairs = [cells] if isinstance(cells, str) else cells
    if isinstance(pairs, list) and all(isinstance(p, str) and "=" in p for p in pairs):
        return dict(pair.split("=", 1) for pair in pairs)
    return cells


Cells = Annotated[dict[str, str | bool | int | float | None], BeforeValidator(_as_mapping)]


def _changed(
    call: Call, workspace: Workspace, file: str, cells: Cells, sheet: str
) -> tuple[TextFile, "CellsSet"]:
    from autoagent.documents.editing import setting

    workspace.resolve_for_writing(file)
    data = workspace.read_bytes(file)
    if not cells:
        raise CommandError('"cells" is empty. Give them as in {"B2": 5}.')
    old = text_file(call, workspace, file, data)
    if data.startswith(b"PK") and file.lower().endswith((*WORKBOOKS, ".xls")):
        return old, bounded(file, setting.in_workbook, data, sheet, cells)
    if file.lower().endswith((*_TABLES, ".txt")) and not data.startswith(b"PK\3\4"):
        return old, bounded(file, setting.in_csv, data, cells, old.encoding)
    raise CommandError(
        f'"{file}" is no CSV file, and no .xlsx or .xlsm workbook that opens without a password. '
        "It needs to be saved as one, or changed with code."
    )


def _account(workspace: Workspace, done: "CellsSet") -> list[str]:
    def short(text: str) -> str:
        return one_line(workspace.secrets.mask(text), _VALUE_CHARACTERS) or "(empty)"

    lines = [f"{at}: {short(old)} -> {short(new)}" for at, old, new in done.changes[:_MOST_SHOWN]]
    if (more := len(done.changes) - _MOST_SHOWN) > 0:
        lines.append(f"[And {count_of(more, 'more cell')}.]")
    if done.computed:
        values = ", ".join(f"{at} is {short(value)}" for at, value in done.computed)
        more = done.computed_count - len(done.computed)
        lines.append(f"Computed: {values}{f', and {more:,} more' if more else ''}.")
    if done.unknown:
        lines.append(render("code.not_computed", cells=listed(done.unknown, 10)))
    if done.has_pivots:
        lines.append("Pivot tables show their old figures until Excel opens the file.")
    return lines


def _preview(call: Call, workspace: Workspace, file: str, cells: Cells, sheet: str = "") -> str:
    changes = _changed(call, workspace, file, cells, sheet)[1].changes
    lines = (f"-{at}: {old}\n+{at}: {new}" for at, old, new in changes if old != new)
    return "\n".join([f"--- a/{file}", f"+++ b/{file}", *lines])


def _hint(workspace: Workspace) -> str:
    has_library = not suffixes_in(workspace.root).isdisjoint(WORKBOOKS) and bool(
        find_spec("wolfxl")
    )
    return render("code.cells", has_library=has_library)


@command(
    effect=Effect.WRITE,
    preview=_preview,
    hint=_hint,
    masked=("file",),
    rare=True,
    for_files=(*WORKBOOKS, ".csv", ".tsv"),
)
def set_cells(call: Call, workspace: Workspace, file: str, cells: Cells, sheet: str = "") -> str:
    """Change cells of a workbook or a CSV file, keeping all else.

    `cells` is such as {"B2": 5, "C2": "=B2*2", "D2": "2030-01-31", "Other!A1": null}. A header
    is a row too. A cell keeps its format, and the formulas that depend on it are computed. In a
    workbook, ' before digits or an equals sign makes them text.
    """
    old, done = _changed(call, workspace, file, cells, sheet)
    if done.data != old.data:
        workspace.write_bytes(file, done.data, over=old.data)
        keep_encoding(call, workspace, old, done.data)
    said = f"Edited {file}." if done.data != old.data else f"{file} already held these."
    return "\n".join([said, *_account(workspace, done)])
