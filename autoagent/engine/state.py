"""Where a run stands: a fold over its events, and nothing else."""

from collections import deque
from dataclasses import dataclass, field
from typing import Self

from autoagent.core import events as ev
from autoagent.core.model import SIGNATURES
from autoagent.core.profile import PastCall
from autoagent.core.records import Commit, FileChange, Outcome, Source, Thoughts, Usage, Version
from autoagent.core.settings import Settings
from autoagent.engine.delivery import Delivery
from autoagent.engine.exposure import Footprint, Given
from autoagent.engine.kept_answers import KeptAnswers
from autoagent.engine.model_use import ModelUse
from autoagent.engine.stuck import LoopDetector
from autoagent.journal.store import Journal
from autoagent.snapshots.ranks import is_clutter
from autoagent.window.window import Window

_HISTORY = 30


@dataclass
class OpenCall:
    """A call whose intent is recorded and whose result is not."""

    started: ev.CallStarted
    children: list[int] = field(default_factory=list)
    """The frames that it opened or woke."""
    answers: list[tuple[str, Outcome]] = field(default_factory=list)
    """Its finished self-calls: each task, and how it ended."""


class FrameState:
    def __init__(self, opened: ev.FrameOpened, window: Window) -> None:
        self.id = opened.frame
        self.opened = opened
        self.window = window
        self.task = ""
        self.first_told = ""
        self.outcome: Outcome | None = None
        self.pending: ev.Replied | None = None
        """A reply with a call that has no result yet."""
        self.answered: list[ev.CallFinished] = []
        """The results of the newest reply's calls, so far."""
        self.steps = 0
        self.only_text = 0
        """Replies in a row that called no tool."""
        self.history: deque[PastCall] = deque(maxlen=_HISTORY)
        self.loops = LoopDetector()
        self.unusable = 0
        self.cap_warned = False
        self.ran_code = False
        """It may count on variables in a kernel."""
        self.executing = False
        """Its latest own call runs code."""
        self.has_turn = False
        """A team's member has been given a task, and its answer is not yet on the board."""
        self.board_read = 0
        """How long the board was when its latest turn began."""

    def apply(self, event: ev.Event) -> None:
        self.window.apply(event)
        match event:
            case ev.Told(kind="task"):
                self.task = event.task or self.task
                self.first_told = self.first_told or event.text
                self.has_turn = True
                self.outcome, self.unusable, self.loops = None, 0, LoopDetector()
                self.only_text = 0
                if event.task:
                    self.history.clear()
            case ev.Told(kind="feedback"):
                self.loops = LoopDetector()
            case ev.Told(kind="cap"):
                self.cap_warned = True
            case ev.Told(kind="restart"):
                self.ran_code = False
            case ev.CallStarted(from_code=False):
                self.ran_code |= event.executes
                self.executing = event.executes
            case ev.CallStarted(executes=True):
                self.ran_code = True
            case ev.Replied():
                self.steps += 1
                self.pending, self.answered = event if event.calls else None, []
                self.only_text = self.only_text + 1 if event.only_text and not event.calls else 0
                self.unusable = 0 if event.decision else self.unusable + 1
            case ev.CallFinished(from_code=False) if self.pending:
                args = self.pending.calls[len(self.answered)].args
                thoughts = self.pending.decision.thoughts if self.pending.decision else Thoughts()
                self.answered.append(event)
                if len(self.answered) == len(self.pending.calls):
                    self.pending = None
                self.history.append(PastCall(args, event, thoughts))
                if event.status not in ("skipped", "unknown"):
                    self.loops.see(args, event, self.executing)
            case ev.FrameEnded():
                self.outcome = event.outcome
            case ev.Posted():
                self.has_turn = False


class RunState:
    started: ev.RunStarted
    """The latest start or resume, with the settings in force."""

    def __init__(self) -> None:
        self.frames: dict[int, FrameState] = {}
        self.calls: dict[int, OpenCall] = {}
        self.board: list[ev.Posted] = []
        self.changes: dict[str, FileChange] = {}
        """For each path, from before the run's first change to after its last."""
        self._writers: dict[str, set[int]] = {}
        """For each file, the frames of the team's members who have written it."""
        self.commits: dict[str, Commit] = {}
        self._commit_steps: dict[str, int] = {}
        self.drafts: dict[str, str] = {}
        """The files that hold the user's uncommitted work, each with its digest if known."""
        self.seen: dict[str, Version] = {}
        self.assumptions: list[ev.Asked] = []
        self.compared: list[ev.Compared] = []
        self.check: ev.Judged | None = None
        """The check's latest result."""
        self.sources: dict[str, Source] = {}
        """By each address that was read, in order. One that redirects shares its target's."""
        self.kept_answers = KeptAnswers()
        self.outcome: Outcome | None = None

        # What follows outlasts an undo.
        self.steps = 0
        self.last_call = 0
        self.last_frame = ev.ROOT
        self.usage = Usage()
        self.known_cost = 0.0
        self.assumed_cost = 0.0
        self.cost_is_known = True
        self.handover_cost = 0.0
        """In dollars, or in tokens where the price is unknown."""
        self.seconds = 0.0
        self.last_time = 0.0
        self.models = ModelUse()
        self.refused: dict[str, set[str]] = {}
        self.window_limits: dict[str, int] = {}
        self.hosts: dict[str, bool] = {}
        """Each host that code asked for, and whether it was allowed."""
        self.reviewers: set[int] = set()
        """The frames that belong to a reviewer: its own, and all that it opened."""
        self.footprint = Footprint()
        self.given = Given()
        self.delivery = Delivery()

    @classmethod
    def load(cls, journal: Journal) -> Self:
        state = cls()
        for _, event, stands in journal.history():
            state.apply(event, stands)
        return state

    @property
    def has_begun(self) -> bool:
        return hasattr(self, "started")

    @property
    def is_changing(self) -> bool:
        """A call that may change files has begun, and what it changed is not recorded."""
        return any(call.started.tracked for call in list(self.calls.values()))

    @property
    def cost(self) -> float | None:
        return self.known_cost if self.cost_is_known else None

    def files_of_peers(self, frame: int) -> dict[str, str]:
        """Those of the members who share a turn with this frame's, each with a member's name."""
        own = self._member_of(frame)
        return {
            path: peer.opened.name
            for path, writers in list(self._writers.items())
            for number in writers - {own}
            if (peer := self.frames.get(number)) and peer.has_turn
        }

    def _member_of(self, frame: int | None) -> int | None:
        while frame is not None and (found := self.frames.get(frame)):
            if found.opened.kind == "member":
                return frame
            frame = found.opened.parent
        return None

    def limits_under(self, settings: Settings) -> dict[str, int]:
        """The learnt window limits that a resume with these settings keeps."""
        return self.window_limits if _server(settings) == _server(self.started.settings) else {}

    def apply(self, event: ev.Event, stands: bool = True) -> None:
        self._account(event)
        self.models.apply(event)
        self.footprint.apply(event)
        self.given.apply(event)
        self.delivery.apply(event, stands)
        if not stands:
            return
        self.kept_answers.apply(event)
        if frame := self.frames.get(event.frame):
            frame.apply(event)
        if isinstance(event, ev.Told) and event.frame not in self.reviewers:
            self.seen |= event.versions
        match event:
            case ev.FrameOpened():
                self._open(event)
            case ev.Told(call=int(call)) if call in self.calls:
                self.calls[call].children.append(event.frame)
            case ev.Told(task=str()) if frame:
                frame.board_read = len(self.board)
            case ev.CallStarted():
                self.calls[event.call] = OpenCall(event)
                drafts = (self.drafts | event.drafts).items()
                self.drafts = {path: digest for path, digest in drafts if digest is not None}
            case ev.CallFinished():
                self._finish(event)
            case ev.FrameEnded() if frame and frame.opened.kind in ("call", "map"):
                if (opener := self.calls.get(frame.opened.call or 0)) is not None:
                    opener.answers.append((frame.task, event.outcome))
                self._forget(frame.id)
            case ev.FrameDeleted():
                self._forget(event.frame)
            case ev.Posted():
                self.board.append(event)
            case ev.Asked(assumed=True):
                self.assumptions.append(event)
            case ev.Compared():
                self.compared.append(event)
            case ev.Judged(layer="check"):
                self.check = event
            case ev.RunEnded():
                self.outcome = event.outcome
            case ev.Undone():
                self.outcome = Outcome(status="stopped", reason=f"Undone to step {event.to_step}.")
            case ev.FilesUndone():
                self._take_back(event)
            case ev.Applied():
                for commit in event.commits or ():
                    known = self.commits.get(commit.id, commit)
                    self.commits[commit.id] = known.model_copy(update={"branch": commit.branch})
                    self._commit_steps.setdefault(commit.id, self.steps)
            case ev.RunStarted():
                self.outcome = None
                for each in self.frames.values():
                    each.cap_warned = False

    def _account(self, event: ev.Event) -> None:
        if self.last_time and not isinstance(event, ev.AFTER_A_PAUSE):
            self.seconds += 0 if self.outcome else max(event.time - self.last_time, 0)
        self.last_time = event.time
        match event:
            case ev.Replied() | ev.Spent():
                self.steps += isinstance(event, ev.Replied)
                self.usage += event.usage
                if isinstance(event, ev.Spent) and event.is_handover:
                    self.handover_cost += event.cost_usd or event.usage.total
                self.known_cost += event.cost_usd or 0
                self.assumed_cost += event.assumed_usd
                self.cost_is_known &= event.cost_usd is not None
            case ev.CallStarted():
                self.last_call = max(self.last_call, event.call)
            case ev.FrameOpened():
                self.last_frame = max(self.last_frame, event.frame)
                if event.kind == "review" or event.parent in self.reviewers:
                    self.reviewers.add(event.frame)
            case ev.RunStarted():
                if self.has_begun and _server(event.settings) != _server(self.started.settings):
                    self.refused, self.window_limits = {}, {}
                self.started = event
            case ev.HostRequested():
                self.hosts[event.host] = event.allowed
            case ev.Adapted():
                self.refused.setdefault(event.model, set()).update({*event.refused} - {SIGNATURES})
                if event.context_tokens:
                    self.window_limits[event.model] = event.context_tokens

    def _open(self, event: ev.FrameOpened) -> None:
        if event.preamble or event.parent is None:
            window = Window(event.profile, event.preamble)
        else:
            window = self.frames[event.parent].window.fork()
        self.frames[event.frame] = FrameState(event, window)

    def _finish(self, event: ev.CallFinished) -> None:
        call = self.calls.pop(event.call, None)
        for child in call.children if call else ():
            if child in self.frames and self.frames[child].opened.kind in ("call", "map"):
                self._forget(child)
        self.commits |= {commit.id: commit for commit in event.commits}
        for commit in event.commits:
            self._commit_steps.setdefault(commit.id, event.step)
        member = self._member_of(event.frame)
        for change in event.changes:
            if not change.after:
                self._writers.pop(change.path, None)
            elif member is not None and change.after.kind == "file" and not is_clutter(change.path):
                self._writers.setdefault(change.path, set()).add(member)
            self._follow(change)
            before = self.changes.get(change.path, change).before
            self.changes[change.path] = FileChange(
                path=change.path, before=before, after=change.after
            )
        if event.frame not in self.reviewers:  # They work on a copy.
            self.seen |= dict.fromkeys(event.seen, Version()) | event.versions
            if event.sources:
                source = Source(url=event.sources[-1], title=event.title, date=event.date)
                self.sources |= dict.fromkeys(event.sources, source)

    def _take_back(self, event: ev.FilesUndone) -> None:
        for path in event.paths:
            self.changes.pop(path, None)
            self._writers.pop(path, None)
        self.changes |= {change.path: change for change in event.changes}
        self.compared = [
            e for e in self.compared if e.path not in event.paths or e.step <= event.to_step
        ]
        undone = {
            f"/{path}".partition("/.git/")[0][1:] for path in event.paths if "/.git/" in f"/{path}"
        }
        self.commits = {
            key: commit
            for key, commit in self.commits.items()
            if commit.repository not in undone or self._commit_steps[key] <= event.to_step
        }
        self.check = None
        if (old := self.outcome) and old.status in ("completed", "partial"):
            doubts = (*old.doubts, f"Changes were taken back after the run ended: {event.names}")
            stale: dict[str, object] = {"verified": False, "proof": (), "requirements": ()}
            stale |= {"check_output": "", "proof_notes": ()}
            stale |= {"claims": tuple(c for c in old.claims if c.file not in event.paths)}
            unmet = tuple(text for text in old.unmet if text not in self.delivery.settled)
            status = "completed" if old.unmet and not unmet else old.status
            now = {"doubts": doubts, "unmet": unmet, "status": status}
            self.outcome = old.model_copy(update={**now, **stale})

    def _follow(self, change: FileChange) -> None:
        """The agent knows what it changed, but not the user's edit that it changed on top of."""
        known = self.seen.get(change.path, Version())
        old, new = (s.digest if s and s.kept else None for s in (change.before, change.after))
        if None in (known.digest, old) or known.digest == old:
            # Code may have saved it in another encoding than the one that was named.
            encoding = known.encoding if new == known.digest else None
            self.seen[change.path] = Version(digest=new, encoding=encoding)

    def _forget(self, frame: int) -> None:
        self.frames.pop(frame, None)
        for child in [f.id for f in self.frames.values() if f.opened.parent == frame]:
            self._forget(child)


def _server(settings: Settings) -> tuple[object, ...]:
    return settings.base_url, settings.api, settings.context_tokens
