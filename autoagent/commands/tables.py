"""Querying and changing the workspace's tables with SQL."""

import hashlib
import os
import shutil

from autoagent.core.call import Call
from autoagent.core.commands import Effect, Output, command
from autoagent.core.errors import CommandError
from autoagent.core.records import Version
from autoagent.core.text import count_of, suffix_of
from autoagent.documents.limits import LARGE_TABLE_BYTES
from autoagent.tables.catalog import SUFFIXES
from autoagent.tables.records import Answer, Edit
from autoagent.workspace.paths import MAX_READ_BYTES, Workspace

_SAVED_AS = (".csv", ".tsv", ".txt", ".json", ".xlsx")


def _digest(workspace: Workspace, file: str) -> str:
    return hashlib.sha256(workspace.read_bytes(file)).hexdigest()


def _suffix(workspace: Workspace, into: str) -> str:
    workspace.resolve_for_writing(into)
    if (suffix := suffix_of(into)) not in _SAVED_AS:
        raise CommandError(
            f'into takes the name of a {", ".join(_SAVED_AS)} file, such as "rows.csv".'
        )
    return suffix


def _in_place(call: Call, workspace: Workspace, sql: str, into: str, answer: Answer) -> Edit | None:
    """If the rows are to be saved over a file that the query reads."""
    from autoagent.tables.access import edited

    target = workspace.resolve(into)
    if not any(file.target == target for file in answer.files):
        return None
    if (edit := edited(workspace, sql, call.last_seen, is_query=True)).file.target != target:
        raise CommandError(f'Nothing was saved: the query reads "{into}". Use another name.')
    return edit


def _refuse_loss(call: Call, workspace: Workspace, into: str) -> None:
    """As `write_to_file` does. The rows would also replace a table's title and other sheets."""
    target = workspace.resolve(into)
    if not target.is_file() or not (size := target.stat().st_size):
        return
    name, earlier = workspace.relative(target), call.earlier_calls("query_table")
    seen = call.last_seen(name)
    saved = (str(args["into"]) for args, is_done in earlier if is_done and args.get("into"))
    is_own = any(os.path.realpath(workspace.root / path) == str(target) for path in saved)
    digest = _digest(workspace, into) if size <= MAX_READ_BYTES else None
    is_known = seen and (seen.digest in (None, digest) or (is_own and not digest))
    if into.lower().endswith(".xlsx") and not (is_own and is_known):
        raise CommandError(
            f'Nothing was saved: all sheets of "{into}" would be lost. Use another name, add rows '
            "to it with edit_table, or delete_file it first."
        )
    if not is_known:
        why = "has changed since you saw it" if seen else "already exists, and you have not read it"
        cure = "query it and then save again" if size <= LARGE_TABLE_BYTES else "delete_file it"
        raise CommandError(
            f'Nothing was saved: "{into}" {why}. Use another name, or {cure}. To add rows to it, '
            "use edit_table."
        )


def _preview_query(call: Call, workspace: Workspace, sql: str, into: str | None = None) -> str:
    from autoagent.tables.access import queried

    if not into:
        return ""
    with queried(workspace, sql, call.last_seen, suffix=_suffix(workspace, into)) as (answer, _):
        if edit := _in_place(call, workspace, sql, into, answer):
            return edit.preview
        verb = "Replaces" if os.path.lexists(workspace.resolve(into)) else "Creates"
        rows = "\n".join(f"+{line}" for line in answer.rows.splitlines())
        return f"{verb} {into}, with {count_of(answer.size, 'row')}. The first:\n{rows}"


@command(
    effect=Effect.READ,
    writes_with="into",
    reentrant=True,
    rare=True,
    for_files=SUFFIXES,
    preview=_preview_query,
    masked=("into",),
)
def query_table(call: Call, workspace: Workspace, sql: str, into: str | None = None) -> Output:
    """Run a SELECT (DuckDB) on CSV files and sheets, each named as its file. Titles, totals, money
    and dates are understood. SHOW TABLES gives the columns. `into` saves the rows as .csv or .xlsx.

    A sheet is named file_sheet. Text is compared without its case and stray spaces;
    as_written(column) gives the cell itself. Code gets a list of dicts, or with `into` their count.
    Saved into its own file, SELECT * sorts the rows, adds columns, or with DISTINCT drops repeats.
    """
    from autoagent.tables.access import queried

    suffix = _suffix(workspace, into) if into else ""
    with queried(workspace, sql, call.last_seen, suffix=suffix, for_program=call.from_code) as (
        answer,
        path,
    ):
        text, value = "\n\n".join(filter(None, [answer.rows, answer.tables])), answer.value
        if into and (edit := _in_place(call, workspace, sql, into, answer)):
            return Output(_save(call, workspace, edit), value=answer.size, finding=edit.finding)
        if into:
            _refuse_loss(call, workspace, into)
            with path.open("rb") as rows, workspace.writing(into) as file:
                shutil.copyfileobj(rows, file)
                rows.seek(0)
                digest = hashlib.file_digest(rows, "sha256").hexdigest()
            call.mark_seen(workspace.relative(workspace.resolve(into)), Version(digest=digest))
            start = f"Saved {count_of(answer.size, 'row')} as {into}."
            text, value = f"{start} The first:\n{text}", answer.size
    for read in (read for read in answer.files if read.digest):
        call.mark_seen(read.path, Version(digest=read.digest, encoding=read.encoding))
    return Output(text, value=value, finding=answer.finding, warnings=answer.warnings)


def _preview_edit(call: Call, workspace: Workspace, sql: str) -> str:
    from autoagent.tables.access import edited

    return edited(workspace, sql, call.last_seen).preview


@command(effect=Effect.WRITE, rare=True, for_files=SUFFIXES, preview=_preview_edit)
def edit_table(call: Call, workspace: Workspace, sql: str) -> Output:
    """Run an UPDATE, INSERT or DELETE on a CSV file or sheet. Only those cells and rows change.

    Tables and columns are named as in query_table. Give plain numbers and dates as '2024-01-31':
    they are written in the column's own style. rowid is a row's number in the file.
    """
    from autoagent.tables.access import edited

    edit = edited(workspace, sql, call.last_seen)
    return Output(_save(call, workspace, edit), cure=edit.cure)


def _save(call: Call, workspace: Workspace, edit: Edit) -> str:
    path, encoding = edit.file.path, edit.file.encoding
    if edit.data is None:
        return edit.text
    old = workspace.read_bytes(path)
    if not edit.file.digest == edit.digest == hashlib.sha256(old).hexdigest():
        raise CommandError(f'Nothing was changed: "{path}" was saved meanwhile. Run it again.')
    seen = call.last_seen(path)
    # Running a refused cell again would repeat its effects.
    if seen and seen.digest not in (None, edit.digest) and not call.from_code:
        call.mark_seen(path, Version(digest=edit.digest))
        changes = edit.text.partition("\n")[2]
        raise CommandError(
            f'Nothing was changed: "{path}" has changed since you saw it. Run the statement '
            f"again if this is still what you want:\n{changes}"
        )
    workspace.write_bytes(path, edit.data, over=old)
    if seen and seen.digest in (None, edit.digest):
        call.mark_seen(
            path, Version(digest=hashlib.sha256(edit.data).hexdigest(), encoding=encoding)
        )
    return edit.text
