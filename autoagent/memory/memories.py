"""Long-term memory as a run and the command line use it."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError
from autoagent.core.home import Home
from autoagent.core.services import Service
from autoagent.core.settings import Settings
from autoagent.core.text import clip_middle, encodable, one_line
from autoagent.memory import words
from autoagent.memory.semantic import SemanticSearch
from autoagent.memory.store import Memory, Store

MAX_STEP_CHARACTERS = 100_000
"""Of a longer step, both ends are kept."""
MAX_QUERY_CHARACTERS = 8_000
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

    @cached_property
    def store(self) -> Store:
        return Store(self._home.of_workspace(self._workspace, "memory") / "memories.db")

    def remember(self, run_id: str, step: int, text: str) -> bool:
        """Keep a note, and say whether it is new."""
        return self.store.add_note(run_id, step, self._storable(text).strip())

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
        return self.reminders(" ".join(goals), limit) if exists else []

    def notes_of(self, run_id: str) -> list[str]:
        """Oldest first; none if the record cannot be read now."""
        with suppress(AutoagentError):
            notes = Store(self.store.path, _STEP_WAIT_SECONDS).newest(_MOST_NOTES, "note")
            return [note.text for note in reversed(notes) if note.run == run_id]
        return []

    def reminders(self, query: str, limit: int) -> list[str]:
        """The notes that best match the query's words; none if the record cannot be read now."""
        with suppress(AutoagentError):
            store = Store(self.store.path, _STEP_WAIT_SECONDS)
            return [note.text for note in store.matching(self._query(query), limit, "note")]
        return []

    def search(
        self,
        query: str,
        limit: int,
        tell_user: Callable[[str], None],
        checkpoint: Callable[[], None] = lambda: None,
    ) -> Found:
        """Notes and steps, by words and by meaning. `checkpoint` may raise to end a wait."""
        self._save([], self.store.wait_seconds)
        if not self.store.newest(1):
            return Found([], 0)
        while self.store.index_words():
            checkpoint()
        query, depth = self._query(query), max(limit, _CANDIDATES)
        by_words = self.store.matching(query, depth)
        digests, waiting = self.semantic.nearest(self.store, query, depth, tell_user, checkpoint)
        by_meaning = list(self.store.with_digests(digests).values())
        return Found(_merged(by_words, by_meaning)[:limit], waiting)

    def forget_run(self, run_id: str, after_step: int = 0) -> None:
        """Delete the notes and steps that a run stored after a step."""
        self._save([], self.store.wait_seconds)
        self.store.delete_run(run_id, after_step)

    def forget_steps(self, run_id: str, steps: Collection[int]) -> None:
        self._save([], self.store.wait_seconds)
        self.store.delete_steps(run_id, steps)

    def close(self) -> None:
        self.semantic.close()
        with suppress(AutoagentError):
            self._save([], wait_seconds=2)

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
