"""What a run has seen, made and been given: the folds behind the rule on addresses.

All of it outlasts an undo, since a lesson or a note can carry what the undone steps saw.
"""

from dataclasses import dataclass
from math import inf
from os.path import realpath

from autoagent.core import events as ev
from autoagent.core.address_keys import key_of, keys_in, keys_of_page
from autoagent.core.records import FileState
from autoagent.journal.migrations import OLD_HARMLESS, OLD_PAGES


@dataclass(frozen=True)
class Made:
    """A file's content that a run wrote."""

    time: float
    is_private: bool


@dataclass(frozen=True)
class Original:
    """A file of the user's that a run replaced. The snapshots hold it."""

    path: str
    state: FileState
    time: float


class Footprint:
    """What one run has seen and written. Later runs in its workspace read this too."""

    EVENTS = (ev.RunStarted, ev.RunEnded, ev.CallStarted, ev.CallFinished, ev.Applying)

    def __init__(self) -> None:
        self.private = ""
        """The first private data that it saw, in words for the user."""
        self.made: dict[str, Made] = {}
        """By digest."""
        self.sizes: set[int] = set()
        """Of what it made. A file of another size need not be hashed."""
        self.fetched: set[str] = set()
        """The digests of what it saved from the web."""
        self.originals: dict[str, Original] = {}
        """By digest."""
        self.spans: list[tuple[float, float]] = []
        """When its code was alive. Between two calls, code can write what no event records."""
        self.writable: set[str] = set()
        """The folders outside the workspace that its code could write."""
        self._open: dict[int, ev.CallStarted] = {}

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.RunStarted():
                self.writable.update(map(realpath, event.settings.allow_write))
                self.end_span(event.time)
            case ev.RunEnded():
                self.end_span(event.time)
            case ev.CallStarted():
                self._start(event)
            case ev.CallFinished():
                self._finish(event)
            case ev.Applying():
                for state in (c.after for c in event.changes if c.after and c.after != c.before):
                    # A merged file is new, and holds some of the user's own.
                    self.made.setdefault(
                        state.digest, Made(event.time - ev.CLOCK_SLACK, is_private=True)
                    )
                    self.sizes.add(state.size)
            case ev.Told(kind="instructions"):
                self.private = self.private or "the repository's instructions"

    @property
    def _has_code(self) -> bool:
        return bool(self.spans) and self.spans[-1][1] == inf

    def had_code_at(self, moment: float) -> bool:
        return any(start <= moment <= end for start, end in self.spans)

    def end_span(self, time: float) -> None:
        if self._has_code:
            self.spans[-1] = self.spans[-1][0], time

    def _start(self, event: ev.CallStarted) -> None:
        self._open[event.call] = event
        is_old = event.private is None and not is_check(event)
        if is_old and event.name not in OLD_HARMLESS:
            self.private = self.private or f"the result of {event.name}"
        self.private = self.private or event.private or ""
        if (event.executes or is_check(event)) and not self._has_code:
            self.spans.append((event.time - ev.CLOCK_SLACK, inf))

    def _finish(self, event: ev.CallFinished) -> None:
        started = self._open.pop(event.call, None)
        self.private = self.private or event.private
        self.fetched.update(event.fetched)
        time = (started or event).time - ev.CLOCK_SLACK
        # Nobody looked at what the check read, and it may have copied from the user's files.
        made = Made(time, bool(self.private) or bool(started and is_check(started)))
        originals = set(event.originals)
        for change in event.changes:
            before, after = change.before, change.after
            if before and before.digest in originals:
                self.originals.setdefault(before.digest, Original(change.path, before, time))
            elif before and self._has_code and event.given is not None:
                # Code may have written it unseen, and an undo would bring it back as if new.
                self.made.setdefault(before.digest, Made(time, is_private=True))
            if after and after.kind == "file" and not (before and before.digest == after.digest):
                self.made.setdefault(after.digest, made)
                self.sizes.add(after.size)


def is_check(event: ev.CallStarted) -> bool:
    """The run's own call, such as the user's check, which does not pass the gate."""
    return event.private is None and event.from_code and event.tracked


class Given:
    """The addresses that a run was given, and what it was shown without asking."""

    def __init__(self) -> None:
        self.keys: set[str] = set()
        self.said: dict[str, None] = {}
        """The user's own words."""
        self.read: dict[str, None] = {}
        """The names of files that were read, which may lead into an archive."""
        self.notes: list[str] = []
        """Texts that may quote the memories of earlier runs."""
        self.previews = 0
        """How often a small model has been shown the workspace's files."""
        self.checks = 0
        self._is_resuming = self._is_rewinding = False

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.RunStarted():
                self._hear(*event.settings.users_words)
                self._is_resuming = event.resumed and not self._is_rewinding
            case ev.AttemptEnded() | ev.Picked():
                self._is_rewinding = isinstance(event, ev.AttemptEnded)
            case ev.Told(kind="task", frame=ev.ROOT, task=str(task)):
                self._hear(task)
            case ev.Told() if event.message or event.by_user:
                self._hear(event.text)
            case ev.Told(kind="feedback", text=text) | ev.Compacted(digest=text):
                self.notes.append(text)
            case ev.Asked(assumed=False):
                self._hear(event.answer)
            # Earlier notes and an attempt's lesson are posted in the user's name too.
            case ev.Posted(author="user") if self._is_resuming and not event.in_attempt:
                self._hear(event.text)
            case ev.Posted(author="user"):
                self.notes.append(event.text)
            case ev.Replied():
                self._is_resuming = self._is_rewinding = False
            case ev.RunEnded() if event.outcome.status == "completed":
                self._is_rewinding = False
            case ev.FrameOpened(profile="small") if event.preamble:
                self.previews += 1
            case ev.Briefed(profile="small", opening=str()):
                self.previews += 1
            case ev.CallStarted(reentrant=True) if "file" in event.args:
                self.read[str(event.args.get("file"))] = None
            case ev.CallStarted() if is_check(event):
                self.checks += 1
            case ev.CallFinished():
                self.keys.update(event.given or (), map(key_of, event.sources))
                if event.given is None and event.status == "ok" and event.name in OLD_PAGES:
                    self.keys.update(keys_of_page("\n".join([event.text, *event.links])))

    def _hear(self, *texts: str) -> None:
        for text in texts:
            if text not in self.said:
                self.said[text] = None
                self.keys |= keys_in(text)
