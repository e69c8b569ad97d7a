"""A run's events, appended to its own SQLite file."""

import json
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Self, TypeVar, cast

from autoagent.core.commands import Image
from autoagent.core.errors import AutoagentError
from autoagent.core.events import (
    EVENT_TYPES,
    Applying,
    AttemptStarted,
    CallFinished,
    CallStarted,
    Event,
    Picked,
    Redone,
    Told,
    Undone,
)
from autoagent.journal.migrations import MIGRATIONS, migrate, version_of

E = TypeVar("E", bound=Event)

FILE_NAME = "journal.sqlite"
BETWEEN_RESULTS = "\n\n-----\n"
_PAGE = 200
# To SQLite, a missing table is an "operational" error too.
_DISK_FAULTS = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
)


class DamagedJournalError(AutoagentError):
    pass


class Journal:
    """Thread-safe. Only the holder of the run's lock may append."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder = folder
        self._path = folder / FILE_NAME
        self._lock = threading.RLock()
        self.attempt: int | None = None
        """Of attempts that are not over, the one that stands; 0 for none, `None` for the newest."""
        with self._guarded():
            if create:
                self._path.touch(mode=0o600, exist_ok=False)
            self._db = sqlite3.connect(
                f"{self._path.absolute().as_uri()}?mode=rw",
                uri=True,
                isolation_level=None,
                check_same_thread=False,
            )
            try:
                self._prepare(create)
            except BaseException:
                self._db.close()
                raise

    def _prepare(self, create: bool) -> None:
        if create:
            self._db.execute("PRAGMA journal_mode = WAL")
        version = version_of(self._db)
        if version > len(MIGRATIONS):
            raise AutoagentError(
                f"Run {self.folder.name} has journal format {version}, and this autoagent reads "
                f"up to {len(MIGRATIONS)}. Upgrade autoagent to open it."
            )
        if version == 0 and not create:
            raise self._damaged("it is empty")
        self._db.execute("PRAGMA synchronous = NORMAL")
        if version < len(MIGRATIONS):
            migrate(self._db)

    def append(
        self, events: Sequence[Event], whole: str | None = None, image: Image | None = None
    ) -> None:
        """Store all the events or none. `whole` and `image` belong to the first result."""
        first = events[0]
        # Any commit survives a kill. An intent to change something must survive a power cut too.
        durable = isinstance(first, Applying) or (
            isinstance(first, CallStarted)
            and (first.tracked or first.lasting or not (first.reentrant or first.from_code))
        )
        with self._guarded():
            if durable:
                self._db.execute("PRAGMA synchronous = FULL")
            with self._db:
                self._db.execute("BEGIN")
                for event in events:
                    self._insert(event, whole, image)
                    if isinstance(event, CallFinished):
                        whole = image = None
            if durable:
                self._db.execute("PRAGMA synchronous = NORMAL")

    def _insert(self, event: Event, whole: str | None, image: Image | None) -> None:
        added = self._db.execute("INSERT INTO events VALUES (NULL,?,?,?,?)", _row(event))
        # An undo can reopen a call, which then finishes a second time.
        if isinstance(event, CallFinished) and whole is not None:
            packed = zlib.compress(whole.encode(errors="replace"), 1)
            self._db.execute("INSERT INTO results VALUES (?,?)", (added.lastrowid, packed))
        if isinstance(event, CallFinished) and image is not None:
            row = (event.call, image.media_type, image.data)
            self._db.execute("REPLACE INTO images VALUES (?,?,?)", row)
        elif isinstance(event, Told) and image is not None:
            attached = (event.picture, image.media_type, image.data)
            self._db.execute("REPLACE INTO images VALUES (?,?,?)", attached)

    def history(self, after: int = 0) -> Iterator[tuple[int, Event, bool]]:
        """Each event in order, with its position and whether it stands.

        It does not if it was undone, or belongs to an attempt that another has beaten.
        """
        undone, attempts = self._undone(), self._standing_attempts()
        last = after
        while page := self._select("position > ? ORDER BY position LIMIT ?", last, _PAGE):
            for position, event in page:
                if position != last + 1:
                    raise self._damaged(f"event {last + 1} is missing")
                last = position
                is_undone = any(position in span for span in undone)
                yield position, event, event.in_attempt in attempts and not is_undone

    def seen_by(self, attempt: int) -> Self:
        """The same journal, with another of the attempts that are not over standing."""
        view = copy(self)
        view.attempt = attempt
        return view

    def find(self, kind: type[E], step: int | None = None) -> list[E]:
        """The events of one type, undone ones included."""
        return [event for _, event in self._of_type(kind, step)]

    def each(self, *kinds: type[Event]) -> Iterator[Event]:
        """As `find`, but in small pages, so that a long run is never in memory whole."""
        names, last = [_name(kind) for kind in kinds], 0
        where = f"+type IN ({','.join('?' * len(names))}) AND position > ? ORDER BY position"
        while page := self._select(f"{where} LIMIT ?", *names, last, _PAGE):
            yield from (event for _, event in page)
            last = page[-1][0]

    def last(self, *kinds: type[E]) -> E | None:
        """The newest event of these types, or of any."""
        names = [_name(kind) for kind in kinds] or list(EVENT_TYPES)
        newest = f"SELECT max(position) FROM events WHERE type IN ({','.join('?' * len(names))})"
        found = self._select(f"position = ({newest})", *names)
        return cast(E, found[0][1]) if found else None

    def end(self) -> int:
        """The position of the newest event, or 0."""
        row = self._row("SELECT max(position) FROM events")
        return (row and row[0]) or 0

    def result_of(self, step: int) -> str | None:
        """The whole results of the commands that the model chose at a step, in one text."""
        return BETWEEN_RESULTS.join(results) if (results := self.results_of(step)) else None

    def results_of(self, step: int) -> list[str]:
        own = {e.index: (at, e) for at, e in self._of_type(CallFinished, step) if not e.from_code}
        return [self.whole_at(position) or event.text for position, event in own.values()]

    def whole_at(self, position: int) -> str | None:
        """The whole result of the call that finished there, if its event has only a part."""
        row = self._row("SELECT text FROM results WHERE position = ?", position)
        with self._guarded():
            return zlib.decompress(row[0]).decode() if row else None

    def image_of(self, call: int) -> Image:
        row = self._row("SELECT media_type, data FROM images WHERE call = ?", call)
        if row is None:
            raise self._damaged(f"the picture of call {call} is missing")
        return Image(row[0], row[1])

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _standing_attempts(self) -> set[int]:
        newest = {started.first: started.in_attempt for started in self.find(AttemptStarted)}
        picked = {event.first: event.number for event in self.find(Picked)} if newest else {}
        if self.attempt is None:
            return {0, *(newest | picked).values()}
        return {0, self.attempt, *picked.values()}

    def _undone(self) -> list[range]:
        spans = [range(event.since, position) for position, event in self._of_type(Undone)]
        redone = self._of_type(Redone) if spans else []
        return [s for s in spans if not any(e.since == s.start and s.stop < at for at, e in redone)]

    def _of_type(self, kind: type[E], step: int | None = None) -> list[tuple[int, E]]:
        if step is None:
            found = self._select("type = ? ORDER BY position", _name(kind))
        else:
            found = self._select("type = ? AND step = ? ORDER BY position", _name(kind), step)
        return cast(list[tuple[int, E]], found)

    def _row(self, query: str, *values: object) -> sqlite3.Row | None:
        with self._guarded():
            return cast(sqlite3.Row | None, self._db.execute(query, values).fetchone())

    def _select(self, where: str, *values: object) -> list[tuple[int, Event]]:
        query = f"SELECT position, type, CAST(data AS BLOB), checksum FROM events WHERE {where}"
        with self._guarded():
            rows = self._db.execute(query, values).fetchall()
        events = []
        for position, name, data, checksum in rows:
            if zlib.crc32(data or b"") != checksum:
                raise self._damaged(f"event {position} cannot be read")
            try:
                events.append((position, _parse(EVENT_TYPES[name], data)))
            except (KeyError, TypeError, ValueError) as error:
                if name in EVENT_TYPES and f'"type":"{name}"'.encode() not in data.replace(
                    b" ", b""
                ):
                    raise self._damaged(f"event {position} cannot be read") from error
                raise AutoagentError(
                    f'Run {self.folder.name} holds a "{name}" event from a newer autoagent. '
                    "Upgrade autoagent to open it."
                ) from error
        return events

    def _damaged(self, detail: str) -> DamagedJournalError:
        return DamagedJournalError(
            f"The journal of run {self.folder.name} is damaged: {detail}. Your files and other "
            f"runs are unharmed. Start a new run; `autoagent delete {self.folder.name}` removes it."
        )

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.DatabaseError, zlib.error, OSError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if not isinstance(error, OSError) and code not in _DISK_FAULTS:
                raise self._damaged(str(error)) from error
            raise AutoagentError(
                f"Cannot use the journal {self._path}: {error}. "
                "Check that its disk has room and can be written."
            ) from error


def _name(kind: type[Event]) -> str:
    return str(kind.model_fields["type"].default)


def _parse(kind: type[E], data: bytes) -> E:
    try:
        return kind.model_validate_json(data)
    except ValueError:  # The quick parser refuses lone surrogates and very deep nesting.
        return kind.model_validate(json.loads(data))


def _row(event: Event) -> tuple[str, int | None, str, int]:
    # ASCII escapes keep file names that are not valid UTF-8.
    data = json.dumps(event.model_dump(), separators=(",", ":"))
    return event.type, getattr(event, "step", None), data, zlib.crc32(data.encode())
