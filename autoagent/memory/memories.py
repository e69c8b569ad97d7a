"""Long-term memory as a run and the command line use it."""

import logging
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from autoagent.core import credentials
from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError
from autoagent.core.home import Home
from autoagent.core.secrets import REDACTED
from autoagent.core.services import Service
from autoagent.core.settings import Option, Settings
from autoagent.core.text import clip_middle, count_of, encodable, one_line
from autoagent.memory import words
from autoagent.memory.semantic import SemanticSearch
from autoagent.memory.shared import SharedNotes, refuse_without_client
from autoagent.memory.store import Kind, Memory, Store

MAX_STEP_CHARACTERS = 100_000
"""Of a longer step, both ends are kept."""
MAX_QUERY_CHARACTERS = 8_000
SHARED = "from a shared server, not from the user"
_STEP_WAIT_SECONDS = 0.02
_MAX_UNSAVED_PASSAGES = 5_000
_CANDIDATES = 20
_MOST_NOTES = 2_000


@dataclass(frozen=True)
class Found:
    memories: list[Memory]
    words_only: int
    """How many memories could not be searched by meaning yet, if others could."""


class Memories(Service):
    def __init__(self, settings: Settings, home: Home, environment: Environment) -> None:
        self._workspace = Path(settings.workspace)
        self._home = home
        self._environment = environment
        self._unsaved: deque[tuple[str, int, str, str]] = deque(maxlen=_MAX_UNSAVED_PASSAGES)
        self._unsaved_lock = threading.Lock()
        self.semantic = SemanticSearch(home, environment)
        self._shared_semantic = SemanticSearch(home, environment)
        self._url, self._is_team = settings.memory, bool(settings.team)
        self._tell_user: Callable[[str], None] = logging.getLogger(__name__).warning
        self._problem = ""
        """With the server, as the user last heard."""

    @cached_property
    def shared(self) -> SharedNotes | None:
        """Where new notes go, if not to the workspace's own record."""
        return SharedNotes(self._url, self._home, self._environment) if self._url else None

    @cached_property
    def store(self) -> Store:
        return Store(self._home.of_workspace(self._workspace, "memory") / "memories.db")

    def connect(
        self,
        tell_user: Callable[[str], None],
        checkpoint: Callable[[], None] = lambda: None,
        *,
        later: bool = False,
    ) -> None:
        """Fetch the server's notes, now or at first use. `tell_user` hears of any outage."""
        self._tell_user = tell_user
        if not later:
            refuse_without_client()
            self._sync(checkpoint)

    def send_the_rest(self, tell_user: Callable[[str], None]) -> None:
        """The last try, as a run or a command ends."""
        self._tell_user = tell_user
        with suppress(AutoagentError):
            if self.shared:
                self._send(self.shared)

    def remember(
        self, run_id: str, step: int, text: str, checkpoint: Callable[[], None] = lambda: None
    ) -> bool:
        """Keep a note, and say whether it is new."""
        text = self._storable(text).strip()
        if not self.shared:
            return self.store.add_note(run_id, step, text)
        # Masking leaves what the user told the model readable, but others are not to read that.
        for start, end in reversed(credentials.find(text)):
            text = text[:start] + REDACTED + text[end:]
        is_new = self.shared.store.add_note(run_id, step, text)
        self._sync(checkpoint)
        return is_new

    def newest(self, kind: Kind | None) -> list[Memory]:
        """The server's notes, then the workspace's own memories."""
        shared = self.shared.store.newest(None) if self.shared else []
        return shared + self.store.newest(None, kind)

    def sharing_runs(self) -> set[str]:
        """The runs whose notes the server holds."""
        with suppress(AutoagentError):
            return {note.run for note in self.shared.store.newest(None)} if self.shared else set()
        return set()

    def archive(self, run_id: str, steps: Sequence[tuple[int, str]]) -> None:
        """Keep steps that leave the window. If the record is busy, they wait for the next call."""
        rows = []
        for number, whole in steps:
            # Redacted before it is cut, so that no cut leaves half a secret.
            text = clip_middle(self._storable(whole), MAX_STEP_CHARACTERS)
            source = one_line(text.partition("\n")[0], 160)
            rows += [(run_id, number, source, passage) for passage in words.passages(text)]
        with suppress(AutoagentError):
            self._save(rows, _STEP_WAIT_SECONDS)

    def earlier_notes(self, goals: Sequence[str], limit: int) -> list[str]:
        """For a run's start, where most workspaces have no record and should not wait for one."""
        exists = (self._home.of_workspace(self._workspace) / "memory").exists()
        notes = self.reminders(" ".join(goals), limit) if exists or self.shared else []
        # A team's opening is posted in the user's name. Its members can still `recall` these.
        return [note for note in notes if not (self._is_team and note.startswith(f"({SHARED})"))]

    def notes_of(self, run_id: str) -> list[str]:
        """Oldest first; none if the record cannot be read now."""
        found = self._from_each(lambda store: store.newest(_MOST_NOTES, "note"))
        return [note.text for notes in found for note in reversed(notes) if note.run == run_id]

    def reminders(self, query: str, limit: int) -> list[str]:
        """The notes that best match the query's words; none if the record cannot be read now."""
        found = self._from_each(lambda store: store.matching(self._query(query), limit, "note"))
        return [
            # On one line, so that it cannot pass for a part of the prompt.
            f"({SHARED}) {' '.join(note.text.split())}" if note.is_shared else note.text
            for note in _merged(*found)[:limit]
        ]

    def search(
        self,
        query: str,
        limit: int,
        tell_user: Callable[[str], None],
        checkpoint: Callable[[], None] = lambda: None,
    ) -> Found:
        """Notes and steps, by words and by meaning. `checkpoint` may raise to end a wait."""
        self._save([], self.store.wait_seconds)
        self._sync(checkpoint)
        query, depth = self._query(query), max(limit, _CANDIDATES)
        searches = [(self.store, self.semantic)]
        searches += [(self.shared.store, self._shared_semantic)] if self.shared else []
        rankings, words_only = [], 0
        for store, semantic in searches:
            if not store.newest(1):
                continue
            while store.index_words():
                checkpoint()
            rankings.append(store.matching(query, depth))
            digests, waiting = semantic.nearest(store, query, depth, tell_user, checkpoint)
            rankings.append(list(store.with_digests(digests).values()))
            words_only += waiting
        return Found(_merged(*rankings)[:limit], words_only)

    def forget_run(self, run_id: str, after_step: int = 0) -> None:
        """Delete the notes and steps that a run stored after a step."""
        self._forget(lambda store: store.delete_run(run_id, after_step))

    def forget_steps(self, run_id: str, steps: Collection[int]) -> None:
        self._forget(lambda store: store.delete_steps(run_id, steps))

    def close(self) -> None:
        self.semantic.close()
        self._shared_semantic.close()
        if shared := vars(self).get("shared"):
            shared.close()
        with suppress(AutoagentError):
            self._save([], wait_seconds=2)

    def _forget(self, delete: Callable[[Store], None]) -> None:
        self._save([], self.store.wait_seconds)
        delete(self.store)
        # A resume may have named another server than the run's start did.
        for each in SharedNotes.all_in(self._home, self._environment):
            with closing(each):
                ours = self.shared
                sender = ours if ours and ours.address == each.address else each
                before = each.store.records("doomed")
                delete(each.store)
                if each.store.records("doomed") != before:
                    self._send(sender)

    def _sync(self, checkpoint: Callable[[], None]) -> None:
        if not self.shared:
            return
        problem, address = self.shared.sync(checkpoint), self.shared.address
        if problem and not self._problem:
            self._tell_user(
                f"Cannot use the notes at {address}: {problem}. This machine's copy serves, "
                "and keeps new notes until they can be sent."
            )
        elif self._problem and not problem:
            self._tell_user(f"The notes at {address} can be used again.")
        self._problem = problem

    def _send(self, shared: SharedNotes) -> None:
        if shared.unsent and (problem := shared.sync(patient=True)) and (count := shared.unsent):
            self._tell_user(
                f"{count_of(count, 'change')} to the notes at {shared.address} could not be sent: "
                f"{problem}. The next run here that uses it tries again, as does: "
                f"autoagent memories list {Option('memory', shared.address)}"
            )

    def _from_each(self, read: Callable[[Store], list[Memory]]) -> list[list[Memory]]:
        """From each record that can be read without a wait."""
        found = []
        with suppress(AutoagentError):
            found.append(read(Store(self.store.path, _STEP_WAIT_SECONDS)))
        with suppress(AutoagentError):
            if self.shared:  # Other runs on this machine write to it, though briefly.
                found.append(read(self.shared.store))
        return found

    def _save(self, rows: list[tuple[str, int, str, str]], wait_seconds: float) -> None:
        # The lock is never held while writing: a step must not wait behind a patient caller.
        with self._unsaved_lock:
            rows = [*self._unsaved, *rows]
            self._unsaved.clear()
        try:
            if rows:
                Store(self.store.path, wait_seconds).add_passages(rows)
        except AutoagentError:
            with self._unsaved_lock:
                self._unsaved.extend(rows)
            raise

    def _query(self, query: str) -> str:
        return self._storable(query)[:MAX_QUERY_CHARACTERS]

    def _storable(self, text: str) -> str:
        """Without secrets, and without the lone surrogates that JSON allows and SQLite refuses."""
        return encodable(self._environment.redact(text))


def _merged(*rankings: list[Memory]) -> list[Memory]:
    """Reciprocal rank fusion.

    Its usual constant, 60, would bury one ranking's best hit under all that both rank poorly;
    but a paraphrase is found by meaning alone, and a serial number by words alone.
    """
    scores: dict[Memory, float] = defaultdict(float)
    for ranking in rankings:
        for rank, memory in enumerate(ranking, 1):
            scores[memory] += 1 / (1 + rank)
    return sorted(scores, key=lambda memory: (-scores[memory], memory.kind != "note"))
