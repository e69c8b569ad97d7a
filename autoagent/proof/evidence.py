"""What the journal and the snapshots say that a run has done."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, TypeVar, cast

from autoagent.core import events as ev
from autoagent.core.decoding import decode
from autoagent.core.records import FileChange, FileState
from autoagent.core.services import Service
from autoagent.engine.run import Run
from autoagent.engine.teams.team import USER
from autoagent.snapshots.ranks import is_clutter
from autoagent.snapshots.scan import same
from autoagent.snapshots.store import Snapshots
from autoagent.workspace.ignoring import ignored_files

T = TypeVar("T")

MAX_FILE_BYTES = 20_000_000
PUT_BACK_CALL = "put_back_protected"
_LEFT_BY_TESTS = re.compile(
    r"(?:^|/)(?:\.coverage|\.hypothesis|\.nyc_output|htmlcov|[^/]*\.egg-info)(?:/|$)"
    r"|(?:^|/)(?:coverage|junit)\.xml$|\.(?:log|o|pyc|class|tsbuildinfo)$"
)
# These too, if git ignores them.
_LEFT_BY_TOOLS = re.compile(r"(?:^|/)(?:\.[^/]+|coverage|build|dist|target)(?:/|$)")
_PLACE = re.compile(r"(\b(?:in|into|under) (?:the |my )?`?)?([\w./-]+)")


class RecordedCall(NamedTuple):
    started: ev.CallStarted
    result: ev.CallFinished
    position: int
    """Of the result, in the journal."""

    @property
    def text(self) -> str:
        return " ".join(map(str, self.started.args.values()))

    @property
    def is_sql(self) -> bool:
        return self.result.name in ("query_table", "edit_table")

    @property
    def computes(self) -> bool:
        return self.started.executes or self.is_sql


class Meant(NamedTuple):
    """What `task_complete` gave as the reason for a missing file or a removed part."""

    text: str
    step: int
    position: int


@dataclass
class Request:
    """The work on the goals or, once the run has completed, on one follow-up."""

    since: int = 0
    """The position in the journal after which it began."""
    began: float = 0.0
    changes: dict[str, FileChange] = field(default_factory=dict)
    """By any call but the check, from before its first change to after its last."""
    said: list[str] = field(default_factory=list)
    """The user's words, apart from the goals: a follow-up, then messages, feedback and answers."""
    before: ev.Judged | None = None
    """How the check fared before it."""
    earlier: dict[str, ev.Judged] = field(default_factory=dict)
    """By layer: the last judgement of the work that came before it."""

    @property
    def is_follow_up(self) -> bool:
        return self.since > 0


class _History(Service):
    """A fold over the journal, which reads only the events that are new."""

    def __init__(self) -> None:
        self._last_undo: ev.Event | None = None
        self._is_conversation = False
        self._start_over()

    def _start_over(self) -> None:
        self._position, self._task = 0, ""
        self._started: dict[int, ev.CallStarted] = {}
        self._members: set[int] = set()
        self.calls: list[RecordedCall] = []
        self.touched: set[str] = set()
        self.judged: list[ev.Judged] = []
        self.messages: dict[str, str] = {}
        self.unmet_by_member: tuple[str, ...] = ()
        self.meant: list[Meant] = []
        self.request = Request()
        self.latest: dict[str, ev.Judged] = {}
        self.claim = 0
        self.reviewer: ev.FrameOpened | None = None

    def catch_up(self, run: Run) -> None:
        journal, self._is_conversation = run.recorder.journal, run.is_conversation
        with run.recorder.lock:
            # An undo changes which of the earlier events stand.
            if (undo := journal.last(ev.Undone, ev.Redone, ev.Picked)) != self._last_undo:
                self._last_undo = undo
                self._start_over()
            for position, event, stands in journal.history(self._position):
                self._position = position
                if stands:
                    self._apply(position, event, run.state.reviewers)

    def _apply(self, position: int, event: ev.Event, reviewers: set[int]) -> None:
        request = self.request
        request.began = request.began or event.time
        match event:
            case ev.FrameOpened(kind="review"):
                self.reviewer = event
            case ev.Judged(layer="before"):
                request.before = event
            case ev.Judged():
                self.judged.append(event)
                self.latest[event.layer] = event
            case _ if event.frame in reviewers:
                pass
            case ev.FrameOpened(kind="member"):
                self._members.add(event.frame)
            case ev.FrameEnded() if event.frame in self._members:
                self.unmet_by_member = event.outcome.unmet
            case ev.Replied():
                self.claim, self.reviewer = event.step, None
            case ev.CallStarted():
                self._started[event.call] = event
                if event.name == "task_complete" and event.frame in (ev.ROOT, *self._members):
                    self._note_meant(event, position)
            case ev.CallFinished() if event.call in self._started:
                self.calls.append(RecordedCall(self._started[event.call], event, position))
                for change in event.changes if event.name != ev.CHECK_CALL else ():
                    self.touched.add(path := change.path)
                    before = request.changes.get(path, change).before
                    request.changes[path] = FileChange(path=path, before=before, after=change.after)
            case ev.Told(message=str(message)):
                self.messages[message] = event.text
                request.said.append(event.text)
                self.judged = [j for j in self.judged if j.layer != "requirements"]
            case ev.Told(by_user=True):
                request.said.append(event.text)
            case ev.Told(kind="task", frame=ev.ROOT, task=str(task)):
                # A resume's hint comes with the task that it adds to.
                request.said += [task.removeprefix(f"{self._task}\n")] if self._task else []
                self._task = task
            case ev.Posted() if event.author == USER and self.claim:
                request.said.append(event.text)
            case ev.Asked(assumed=False):
                request.said.append(event.answer)
            case ev.FilesUndone():
                self.judged = [j for j in self.judged if j.layer == "requirements"]
                self.reviewer, self.latest, request.earlier = None, {}, {}
                left = {c.path: c for c in event.changes if c.path in request.changes}
                kept = {p: c for p, c in request.changes.items() if p not in event.paths}
                request.changes = kept | left
            case ev.RunEnded() if event.outcome.status in ("completed", "partial"):
                self.judged = []
                if event.outcome.status == "completed" or self._is_conversation:
                    self.request = Request(position, earlier=dict(self.latest))

    def _note_meant(self, event: ev.CallStarted, position: int) -> None:
        given = event.args.get("meant")
        parts = given if isinstance(given, list) else [given]
        if text := " ".join(part for part in parts if isinstance(part, str)).strip():
            self.meant.append(Meant(text, event.step, position))


class Evidence:
    """Taken at one moment. It leaves out undone steps, and all that a reviewer did."""

    def __init__(self, run: Run) -> None:
        self.run, self.workspace = run, run.workplace.workspace
        (history := run.workplace.services.get(_History)).catch_up(run)
        self._found: dict[object, object] = {}
        self.calls = list(history.calls)
        self.touched = set(history.touched)
        """The paths that any call but the check has changed."""
        self.judged = list(history.judged)
        """Since the run last came to an end of its work."""
        self.messages = dict(history.messages)
        """What the user has said during the run, by id."""
        self.unmet_by_member = history.unmet_by_member
        """What the last member of a team to speak has left undone."""
        self.meant = list(history.meant)
        """From every claim of the agent or of a team's member, the one under way included."""
        request = history.request
        changes = {p: c for p, c in request.changes.items() if not same(c.before, c.after)}
        self.request = replace(request, changes=changes, said=list(request.said))
        self.last_review = history.latest.get("review")
        """Also one after which the run ended."""
        self.claim = history.claim
        """The newest step of a worker."""
        self.reviewer = history.reviewer
        """The frame that has been opened to review that step's claim."""

    @property
    def events(self) -> Iterator[ev.Event]:
        """Read from the journal each time, as they are too many to hold."""
        history, reviewers = self.run.recorder.journal.history(), self.run.state.reviewers
        return (event for _, event, stands in history if stands and event.frame not in reviewers)

    def once(self, find: Callable[["Evidence"], T]) -> T:
        """What `find` gives for this evidence, worked out only once."""
        if find not in self._found:
            self._found[find] = find(self)
        return cast(T, self._found[find])

    def still_good(self, layer: str) -> ev.Judged | None:
        """This claim's judgement from before a resume, unless a file has changed since."""
        judged = self.last(layer, of_claim=True)
        if judged is None or judged.files is None:
            return judged
        return judged if judged.files == self.run.workplace.stamp() else None

    def last(self, layer: str, *, of_claim: bool = False) -> ev.Judged | None:
        found = (j for j in reversed(self.judged) if j.layer == layer)
        return next((j for j in found if not of_claim or j.claim == self.claim), None)

    @cached_property
    def goals(self) -> str:
        root = self.run.state.frames.get(ev.ROOT)
        goals = "\n".join(self.run.state.started.settings.goals)
        if root and self.run.is_conversation and self.request.is_follow_up:
            return root.task  # The first message is no more lasting than any other.
        if root is None or root.task.startswith(goals):
            return root.task if root else goals
        return f"{goals}\nThen: {root.task}"

    @cached_property
    def changes(self) -> dict[str, FileChange]:
        """Of files that people write, from before the run to now."""
        return {
            path: change
            for path, change in sorted(self.run.state.changes.items())
            if change.before != change.after
            and any(state and state.kind == "file" for state in (change.before, change.after))
            and not is_clutter(path)
        }

    @cached_property
    def ignored(self) -> set[str]:
        """The changed paths that `diff` leaves out."""
        paths = [*self.run.state.changes]
        in_git = {path for path in paths if ".git" in path.split("/")}
        return in_git | ignored_files(self.workspace.root, [p for p in paths if p not in in_git])

    @property
    def request_calls(self) -> list[RecordedCall]:
        return [call for call in self.calls if call.position > self.request.since]

    @cached_property
    def has_worked(self) -> bool:
        """Whether the request has changed anything. What tools leave behind does not count."""
        calls = [call for call in self.request_calls if call.result.name != ev.CHECK_CALL]
        if any(c.result.commits or (c.started.lasting and c.result.status == "ok") for c in calls):
            return True
        written = {x.path for c in calls if not c.started.executes for x in c.result.changes}
        return any(
            path in written or not self._is_left_by_tools(path) or self._is_named(path)
            for path in self.request.changes
        )

    def _is_left_by_tools(self, path: str) -> bool:
        if _LEFT_BY_TESTS.search(path):
            return True
        return path in self.ignored and bool(is_clutter(path) or _LEFT_BY_TOOLS.search(path))

    def _is_named(self, path: str) -> bool:
        """As a file or as a place, so not by "Fix the build"."""
        parts = path.split("/")
        return not self._named.isdisjoint((parts[0], parts[-1], "/".join(parts[:2])))

    @cached_property
    def _named(self) -> set[str]:
        said = self.request.said if self.request.is_follow_up else [self.goals, *self.request.said]
        found = (m for text in said for m in _PLACE.finditer(text))
        words = ((m[1], m[2].removeprefix("./").rstrip(".")) for m in found)
        return {word.rstrip("/") for lead, word in words if lead or "." in word or "/" in word}

    def content(self, state: FileState | None) -> bytes | None:
        return self.run.workplace.services.get(Snapshots).content(state, MAX_FILE_BYTES)

    def text(self, state: FileState | None) -> str:
        decoded = decode(self.content(state) or b"")
        return "" if decoded.binary else decoded.text
