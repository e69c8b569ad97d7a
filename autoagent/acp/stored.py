"""Which run a session is. It has its id before its first message, and so before it has a run."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from acp import schema

from autoagent.acp.updates import said_by_user, title_of
from autoagent.core.errors import AutoagentError, UsageError
from autoagent.core.events import RunStarted
from autoagent.core.home import Home
from autoagent.journal.runs import name_after_job, run_folders
from autoagent.journal.store import Journal
from autoagent.ui.plain import printable

_FOLDER = "sessions-v1"
"""A file for each session, which holds its run's id."""
_PREFIX = "acp-"
_ID = re.compile(r"[\w-]{1,64}", re.ASCII)


class UnknownSessionError(UsageError):
    pass


def new_id() -> str:
    return _PREFIX + uuid4().hex[:12]


def keep(home: Home, workspace: Path, session: str, run: Path | None) -> None:
    file = home.of_workspace(workspace, _FOLDER) / session
    try:
        (draft := file.with_suffix(".new")).write_text(run.name if run else "")
        draft.replace(file)
    except OSError as error:
        raise AutoagentError(f"Cannot keep the session in {file}: {error.strerror}.") from error
    if run and session.startswith(_PREFIX):
        name_after_job(run, session)  # `undo` and `report` then take the session's id too.


def run_of(home: Home, workspace: Path, session: str) -> Path | None:
    """`None` if nothing has been said in it. A run from the terminal goes by its own id."""
    name = session
    if _ID.fullmatch(session):
        with suppress(FileNotFoundError):
            name = (home.of_workspace(workspace, _FOLDER) / session).read_text()
        if not name:
            return None
    if not (folder := next((f for f in run_folders(home, workspace) if f.name == name), None)):
        raise UnknownSessionError(
            f'There is no session "{session[:80]}" in {workspace}. It belongs to another folder, '
            "or its run was deleted. Start a new one."
        )
    with Journal(folder) as journal:
        has_message = any(stands and said_by_user(event) for _, event, stands in journal.history())
    return folder if has_message else None


def sessions_in(
    home: Home, workspace: Path | None, before: str | None
) -> Iterator[tuple[str, schema.SessionInfo]]:
    """Each run that can be opened, with its id, the newest first."""
    ids = {}
    key = home.key_of(workspace) if workspace else "*"
    for file in home.root.glob(f"workspaces/{key}/{_FOLDER}/*"):
        with suppress(OSError, ValueError):
            ids[file.read_text()] = file.stem
    for folder in reversed(run_folders(home, workspace)):
        if before and folder.name >= before:
            continue
        started = last = None
        with suppress(AutoagentError), Journal(folder) as journal:
            started, last = journal.last(RunStarted), journal.last()
        if started and last:
            about = schema.SessionInfo(
                session_id=ids.get(folder.name, folder.name),
                cwd=printable(started.settings.workspace),
                title=title_of(started),
                updated_at=datetime.fromtimestamp(last.time, UTC).isoformat(timespec="seconds"),
            )
            yield folder.name, about
