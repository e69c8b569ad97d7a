"""Tables as commands and profiles reach them. DuckDB is loaded only in the worker."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, cast

from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError, FindingError, did_you_mean
from autoagent.core.records import Version
from autoagent.core.text import listed
from autoagent.documents import limits
from autoagent.documents.bounds import bounded
from autoagent.documents.limits import UnfinishedError
from autoagent.sandbox.scratch import Scratch
from autoagent.tables.catalog import LISTS, WORKBOOKS, files_for, is_list, is_table, names_of
from autoagent.tables.names import plain_name
from autoagent.tables.records import Answer, Edit, File, Site
from autoagent.workspace.disk import open_regular
from autoagent.workspace.paths import MAX_READ_BYTES, Workspace

MOST_LISTED, MOST_DESCRIBED = 20_000, 10
_MOST_SEARCHED = 10

Seen = Callable[[str], Version | None]
"""A file as the run last saw it, which has the encoding that the model named."""


def describe_tables(
    workspace: Workspace,
    paths: Sequence[str] | None = None,
    *,
    rows: int = 3,
    seen: Seen = lambda path: None,
) -> str:
    """The workspace's tables, or those of `paths`: names, typed columns, notes and first rows.

    Empty if there are none. Past the first ten files, only names are given. A `.txt` list is
    described only if it is among `paths`.
    """
    names = _names(workspace, paths or ())
    paths = [path for path in names if is_table(path)] if paths is None else paths
    files = []
    for path in paths[:MOST_DESCRIBED]:
        with suppress(CommandError):  # Such as a link to a secret.
            files.append(_file(workspace, path, names[path], seen))
    with _site(workspace, files) as site:
        text = cast(str, _in_worker("describe", site, rows)) if files else ""
    if rest := [names[path] for path in paths[MOST_DESCRIBED:]]:
        text += f"\n\nFurther tables, which DESCRIBE shows: {listed(rest, 50)}"
    return text


def has_tables(workspace: Workspace, files: Sequence[str]) -> bool:
    """Whether one of them is a table, or one of the first texts a list."""
    if any(map(is_table, files)):
        return True
    for name in [name for name in files if name.lower().endswith(LISTS)][:MOST_DESCRIBED]:
        with (
            suppress(CommandError, OSError),
            open_regular(workspace.root, workspace.resolve(name)) as file,
        ):
            if is_list(name, decode(file.read(20_000)).text):
                return True
    return False


@contextmanager
def queried(
    workspace: Workspace, sql: str, seen: Seen, *, suffix: str = "", for_program: bool = False
) -> Iterator[tuple[Answer, Path]]:
    """With a `suffix`, the rows are in a file of that kind for as long as the block lasts."""
    if (wanted := _in_worker("names_in", sql, edits=False)) is None:
        text = describe_tables(workspace, seen=seen) or "The workspace has no CSV file or workbook."
        wanted, answer = [], Answer(text, "", text, [])
    else:
        answer = None
    with _site(workspace, *_files(workspace, wanted, seen)) as site:
        path = site.scratch / f"rows{suffix}"
        into = path if suffix else None
        answer = answer or _in_worker("query", site, sql, into, for_program=for_program)
        if suffix and not path.exists():
            raise CommandError("Only the rows of a SELECT can be saved. Leave into out.")
        yield answer, path


def edited(workspace: Workspace, sql: str, seen: Seen, *, is_query: bool = False) -> Edit:
    """What the statement would make of its file. Nothing is written."""
    wanted = _in_worker("names_in", sql, edits=not is_query)
    with _site(workspace, *_files(workspace, wanted, seen, edits=True)) as site:
        edit = cast(Edit, _in_worker("rearrange" if is_query else "edit", site, sql))
    workspace.resolve_for_writing(edit.file.path)
    return edit


def _names(workspace: Workspace, further: Sequence[str]) -> dict[str, str]:
    listing = workspace.listing(MOST_LISTED)
    paths = [path for path in listing if is_table(path) or path.lower().endswith(LISTS)]
    return names_of(list(dict.fromkeys([*paths, *further])))


def _files(
    workspace: Workspace, wanted: Sequence[str], seen: Seen, *, edits: bool = False
) -> tuple[list[File], list[str]]:
    """The files that these names may mean, and the other tables' names. The first is edited."""
    if not wanted:
        return [], []
    editable: list[str] = []
    named = [name for name in wanted if is_table(name) or name.lower().endswith(LISTS)]
    # A path may lead where the listing does not go.
    found = {
        name: workspace.relative(target)
        for name in named
        if (target := workspace.resolve(name)).is_file()
    }
    names, paths = _names(workspace, list(found.values())), []
    books = [path for path in names if is_table(path) and path.lower().endswith(WORKBOOKS)]
    for name in wanted:
        own = [found[name]] if name in found else files_for(name, names)
        if len(own) > 1:
            options = listed([names[path] for path in own], 20)
            raise CommandError(f'"{name}" fits several files. Name one of: {options}.')
        # It may be a sheet's name.
        if not own and (not books or "." in name or len(books) > _MOST_SEARCHED):
            raise _missing(name, [own for path, own in names.items() if is_table(path)])
        paths += own or books
        if edits and not editable:
            editable = own or books
            for path in own:
                workspace.resolve_for_writing(path)
    files = [_file(workspace, p, names[p], seen, p in editable) for p in dict.fromkeys(paths)]
    return files, [name for path, name in names.items() if is_table(path) and path not in paths]


def _missing(name: str, names: Sequence[str]) -> CommandError:
    if "*" in name:
        return CommandError("Name each file: SELECT * FROM a UNION ALL BY NAME SELECT * FROM b.")
    if not names:
        return CommandError(
            f'There is no table "{name}": the workspace has no CSV file or workbook. Read other '
            "files with read_file or code."
        )
    hint = did_you_mean(plain_name(name), names)
    return FindingError(
        f'There is no table "{name}".{hint} The tables are: {listed(names, 30)}.', "no_table"
    )


def _file(workspace: Workspace, path: str, name: str, seen: Seen, is_whole: bool = False) -> File:
    target, known, digest = workspace.resolve(path), seen(path), None
    with suppress(OSError):
        is_small = target.stat().st_size <= limits.LARGE_TABLE_BYTES
        if (
            is_whole
            or is_small
            or (known and known.encoding and target.stat().st_size <= MAX_READ_BYTES)
        ):
            digest = hashlib.sha256(workspace.read_bytes(path)).hexdigest()
    encoding = known.encoding if known and known.digest == digest else None
    return File(path, name, target, encoding, digest)


@contextmanager
def _site(
    workspace: Workspace, files: Sequence[File], others: Sequence[str] = ()
) -> Iterator[Site]:
    scratch = Scratch()
    try:
        yield Site(workspace.root, files, scratch.root, others)
    finally:
        scratch.close(wait=False)


def _in_worker(job: str, *args: object, **options: object) -> Any:
    try:
        return bounded("The query", _run, job, *args, **options)
    except UnfinishedError as error:
        cause = str(error).replace('"The query"', "The query").partition(". Read a part")[0]
        raise UnfinishedError(
            f"{cause.removesuffix('.')}. Check that each join has its condition, ask for less, "
            "or use code."
        ) from None


def _run(job: str, *args: object, **options: object) -> object:
    return getattr(import_module("autoagent.tables.jobs"), job)(*args, **options)
