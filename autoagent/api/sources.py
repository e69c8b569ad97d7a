"""Reading the environment and `.env`, and finding the home that they name."""

import io
import os
from collections.abc import Callable
from contextlib import suppress
from math import inf
from pathlib import Path

from platformdirs import user_data_path

from autoagent.core.decoding import decode
from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError, UsageError
from autoagent.core.events import CallFinished, CallStarted, RunEnded, RunStarted
from autoagent.core.home import Home
from autoagent.journal.runs import run_folders
from autoagent.journal.store import Journal

MAX_SETTINGS_BYTES = 1_000_000
# File times come from a coarser clock than event times.
_CLOCK_SLACK = 0.02


def read_text(path: Path, what: str) -> str:
    """A small file of the user's, however it was saved."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SETTINGS_BYTES + 1)
    except OSError as error:
        raise UsageError(
            f"Cannot read {what} {path}: {error.strerror}. Mend or move it."
        ) from error
    if len(data) > MAX_SETTINGS_BYTES:
        raise UsageError(f"Cannot read {what} {path}: it is over {MAX_SETTINGS_BYTES:,} bytes.")
    if (decoded := decode(data)).binary:
        raise UsageError(f"Cannot read {what} {path}: it is not text. Save it as UTF-8.")
    return decoded.text.replace("\r\n", "\n").replace("\r", "\n")


def load_environment(warn: Callable[[str], None] = lambda _: None) -> Environment:
    """The process's variables over those of `.env` in the current folder."""
    shell, path = Environment(os.environ), Path(".env").absolute()
    # A folder of that name is someone's virtual environment.
    if not path.exists() or (path / "pyvenv.cfg").exists():
        return shell
    if run := _run_that_wrote(path, home_of(shell)):
        warn(f"Ignoring {path}: run {run} wrote it. To use it, read it over and save it again.")
        return shell
    from dotenv.parser import parse_stream

    values = {}
    for binding in parse_stream(io.StringIO(read_text(path, "the settings file"))):
        if binding.error:
            text = binding.original.string
            line = binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            warn(f"Skipped line {line} of {path}: it is not NAME=value.")
        elif binding.key and binding.value is not None:
            values[binding.key] = binding.value
    return Environment(os.environ, values, path)


def home_of(environment: Environment) -> Home:
    named = environment.get("AUTOAGENT_HOME")
    return Home(Path(named).expanduser().resolve() if named else user_data_path("autoagent"))


def _run_that_wrote(path: Path, home: Home) -> str | None:
    """The run during one of whose changing calls the file last changed, crashed calls included."""
    times = {path.lstat().st_ctime, path.stat().st_ctime}
    for workspace in {*path.parents, *path.resolve().parents}:
        for folder in run_folders(home, workspace):
            with suppress(AutoagentError), Journal(folder) as journal:
                if not _may_span(journal, times):
                    continue
                finished = {event.call: event for event in journal.find(CallFinished)}
                for call in journal.find(CallStarted):
                    end = finished.get(call.call)
                    touched = call.tracked and (end is None or end.changes)
                    span = (call.time - _CLOCK_SLACK, end.time if end else inf)
                    if touched and any(span[0] <= time <= span[1] for time in times):
                        return folder.name
    return None


def _may_span(journal: Journal, times: set[float]) -> bool:
    """A cheap first look, so that a workspace with many long runs still starts quickly."""
    starts, last = journal.find(RunStarted), journal.last(RunStarted, RunEnded)
    end = last.time if isinstance(last, RunEnded) else inf
    return bool(starts) and any(starts[0].time - _CLOCK_SLACK <= time <= end for time in times)
