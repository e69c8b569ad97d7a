"""A line of the user's crontab. Every other line is kept, byte for byte."""

import re
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

from autoagent.schedules.scheduler import SHELL, Entry, RefusedError, ask
from autoagent.schedules.times import Times

_NO_TABLE = re.compile(r"no crontab for|can't open '[^']*': No such file")


class Cron:
    name = "cron"

    def why_not(self, times: Times) -> str | None:
        try:
            _table()
        except RefusedError as error:
            return str(error)
        return None if _daemon_may_run() else "its daemon is not running"

    def caveat(self) -> str | None:
        return None

    def texts(self, entry: Entry) -> dict[str, str]:
        return {"crontab": line_of(entry)}

    def install(self, entry: Entry) -> None:
        # At the top, where the user's CRON_TZ and SHELL lines do not reach it.
        _write(line_of(entry).encode() + _without(_table(), entry.id))

    def remove(self, entry_id: str) -> None:
        if shutil.which("crontab") and (rest := _without(table := _table(), entry_id)) != table:
            _write(rest)

    def holds(self, entry_id: str) -> bool:
        with suppress(RefusedError):
            lines = _own_lines(entry_id).findall(_table())
            return any(not line.lstrip().startswith(b"#") for line in lines) and _daemon_may_run()
        return False


def line_of(entry: Entry) -> str:
    # Cron ends a command at "%", and some drop one of two backslashes. This suits them all.
    pieces = filter(None, re.split(r"([%\\])", str(entry.script)))
    script = "".join(r"\%" if piece == "%" else shlex.quote(piece) for piece in pieces)
    return f"{entry.times.plain} {SHELL} {script} # {entry.id}\n"


def _own_lines(entry_id: str) -> re.Pattern[bytes]:
    return re.compile(rb"^.* # %b[ \t\r]*(?:\n|\Z)" % re.escape(entry_id.encode()), re.M)


def _without(table: bytes, entry_id: str) -> bytes:
    return _own_lines(entry_id).sub(b"", table)


def _table() -> bytes:
    """Any other failure must not pass for an empty table, which would then replace the user's."""
    try:
        return ask("crontab", "-l")
    except RefusedError as error:
        if _NO_TABLE.search(str(error)):
            return b""
        raise


def _write(table: bytes) -> None:
    ask("crontab", "-", given=table if table.endswith(b"\n") or not table else table + b"\n")


def _daemon_may_run() -> bool:
    """macOS starts it on demand, and some machines hide others' processes."""
    if not Path("/proc/1/stat").exists():
        return True
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if re.search(rb"^\d+ \([fd]?crond?\) [^Z]", file.read_bytes()):
                return True
    return False
