"""Everything that happens in a run. The journal stores these, and `--json` prints them."""

from time import time as now
from typing import Any, ClassVar, Final, Literal, Self

from pydantic import Field, model_validator

from autoagent.core.errors import Finding
from autoagent.core.records import (
    Commit,
    Decision,
    FileChange,
    Findings,
    Outcome,
    Record,
    Replay,
    Requirement,
    Thoughts,
    ToolCall,
    Usage,
    Version,
)
from autoagent.core.settings import Settings

ROOT = 0
# File times come from a coarser clock than event times.
CLOCK_SLACK = 0.02
CHECK_CALL: Final = "check"

FrameKind = Literal["root", "call", "map", "agent", "member", "review"]
NoteKind = Literal[
    "task", "feedback", "loop", "cap", "guidance", "restart", "instructions", "servers"
]
CallStatus = Literal["ok", "error", "refused", "skipped", "unknown"]


class Event(Record):
    """Something that happened in a run; `type` says what."""

    stored: ClassVar[bool] = True

    type: str
    time: float = Field(default_factory=now)
    frame: int = ROOT
    in_attempt: int = 0
    """The attempt that it belongs to, and stands or falls with; 0 if none."""


class RunStarted(Event):
    """A process took up the run: at its start, and again at each resume."""

    type: Literal["run_started"] = "run_started"
    run: str
    resumed: bool = False
    settings: Settings
    model: str
    server: str | None = None
    api: str = "chat"
    format: str | None = None
    """The one in force, which `settings` may leave open."""
    profile: str
    context_tokens: int
    step_cap: int | None
    templates: tuple[str, ...] = ()
    """With `--set`: the goals before the values were put in."""
    is_replay: bool = False
    """A job's script is at work, and no model."""


class FrameOpened(Event):
    type: Literal["frame_opened"] = "frame_opened"
    kind: FrameKind
    name: str
    role: str = ""
    parent: int | None = None
    call: int | None = None
    """The parent's call that opened it."""
    depth: int = 0
    profile: str = "standard"
    model: str | None = None
    """`None` is the run's model."""
    commands: tuple[str, ...] | None = None
    """`None` is all that the run offers."""
    read_only: bool = False
    workplace: str | None = None
    """The name of the copy that it works in. `None` is its parent's workplace, or the user's."""
    preamble: tuple[str, ...] = ()
    """The system message and the fixed turns after it. Empty: it goes on from its parent's."""
    file: str | None = None
    """The file that a subtask of a map starts with."""
    key: str = ""
    """A digest of what a subtask of a map is asked, by which its answer is found again."""


class MapStarted(Event):
    """A cell called `agent.map`."""

    type: Literal["map_started"] = "map_started"
    call: int
    total: int
    reused: int
    """The subtasks that were answered earlier, and are not done again."""
    stamp: str = ""
    """Of the workspace's files."""


class MapEnded(Event):
    type: Literal["map_ended"] = "map_ended"
    call: int
    answered: int
    failed: tuple[str, ...] = ()
    """Each one's file, or the start of its task."""


class Briefed(Event):
    """A resume changed what the frame's preamble should say."""

    type: Literal["briefed"] = "briefed"
    profile: str
    preamble: tuple[str, ...]
    opening: str | None = None
    """A new first turn, if the profile changed: each puts the goals in a different place."""


class Told(Event):
    """Text added to a frame's newest user turn. A `task` also wakes a frame that had ended."""

    type: Literal["told"] = "told"
    kind: NoteKind
    text: str
    task: str | None = None
    """For a `task`: its own words, without the framing in `text`."""
    call: int | None = None
    message: str | None = None
    """For what the user said during the run: the message's id in the inbox."""
    versions: dict[str, Version] = Field(default_factory=dict)
    """Of the files that it shows whole."""
    by_user: bool = False
    """It is what the user typed instead of approving a command."""
    picture: int | None = None
    """For a first task: the call whose picture is shown with it. Below 0: the user's own."""
    file: str = ""
    """For `instructions`: where they are from."""
    later: str = ""
    """For `instructions` that point to a result: their text once that has left the window."""


class Asked(Event):
    """The agent put a question to the user."""

    type: Literal["asked"] = "asked"
    question: str
    answer: str
    assumed: bool
    """Nobody answered, so the answer is the agent's own default."""


class Spent(Event):
    """A paid request that is not a step."""

    type: Literal["spent"] = "spent"
    is_handover: bool = False
    model: str
    usage: Usage
    cost_usd: float | None
    assumed_usd: float = 0.0
    """What a cap on money counts in place of an unknown cost."""


class Replied(Event):
    """One step's calls, or the problem that made the reply unusable."""

    type: Literal["replied"] = "replied"
    step: int
    text: str
    decision: Decision | None = None
    """The thoughts, and the first call."""
    calls: tuple[ToolCall, ...] = ()
    problem: str | None = None
    only_text: bool = False
    """The model spoke, and called nothing. In a conversation, that stands for `task_complete`."""
    stores_note: bool = False
    """One of its calls puts text into long-term memory."""
    replay: Replay | None = None
    model: str
    usage: Usage
    cost_usd: float | None
    assumed_usd: float = 0.0

    @model_validator(mode="after")
    def _derive_calls(self) -> Self:
        """A command that was written as text has only a decision, as has all of format 1."""
        if self.decision and not self.calls:
            call = ToolCall(name=self.decision.name, args=self.decision.args)
            object.__setattr__(self, "calls", (call,))
        return self

    @property
    def is_native(self) -> bool:
        return bool(self.calls and self.calls[0].id)

    @property
    def thoughts(self) -> Thoughts:
        return self.decision.thoughts if self.decision else Thoughts()


class CallStarted(Event):
    type: Literal["call_started"] = "call_started"
    step: int
    call: int
    index: int = 0
    """Its place among the calls of its step's reply."""
    name: str
    args: dict[str, Any]
    from_code: bool = False
    tracked: bool = False
    """A snapshot was taken before it: it is an outermost changing call."""
    reentrant: bool = False
    executes: bool = False
    lasting: bool = False
    """It may act outside the workspace, where undo does not reach."""
    private: str | None = None
    """The private data that the run or this call's code can have seen. `None` if unknown."""
    guarded: bool = False
    """It cannot change what `--protect` names, so any change there is the user's."""
    drafts: dict[str, str | None] = Field(default_factory=dict)
    """News of the user's uncommitted files: each one's digest, or `None` if it is one no more."""


class CallFinished(Event):
    type: Literal["call_finished"] = "call_finished"
    step: int
    call: int
    index: int = 0
    name: str
    from_code: bool = False
    status: CallStatus
    text: str
    """As the model sees it. The journal keeps the whole result beside the event."""
    digest: str = ""
    """Of the whole result, for noticing loops."""
    changes: tuple[FileChange, ...] = ()
    later_changes: tuple[FileChange, ...] = ()
    """Of a killed call: files that changed again after it had died, and so are the user's."""
    commits: tuple[Commit, ...] = ()
    """Those that it made, moved to another branch, or dropped."""
    users_commits: tuple[str, ...] = ()
    """The ids of those that the user made meanwhile, which undoing `changes` would take too."""
    seen: tuple[str, ...] = ()
    versions: dict[str, Version] = Field(default_factory=dict)
    """Of the files in `seen`."""
    waited: float = 0.0
    """The seconds that it took, unless it set a model to work."""
    sources: tuple[str, ...] = ()
    """The addresses that it read. The last is where its page was found."""
    title: str = ""
    date: str = ""
    """Of that page, as YYYY-MM-DD."""
    links: tuple[str, ...] = ()
    """The addresses in a result that went to code, of which `text` is only the start."""
    private: str = ""
    """The private data that it showed, if that was the run's first."""
    given: tuple[str, ...] | None = None
    """The keys of the new addresses in the page or the search results. `None` if unknown."""
    fetched: tuple[str, ...] = ()
    """The digests of files that it saved from the web, whose addresses count as a page's."""
    originals: tuple[str, ...] = ()
    """The digests of files that it replaced, and that no code can have written unseen."""
    has_image: bool = False
    silent: bool = False
    """Code ran and printed nothing."""
    finding: Finding = ""
    cure: str = ""
    """The statement that would correct a total which this one left stale."""


class Compacted(Event):
    """The window shrank to its newest steps, after a digest of all that came before."""

    type: Literal["compacted"] = "compacted"
    whole: int
    masked: int
    handover: str = ""
    """The model's latest account of its work. The digest holds it."""
    digest: str
    bare: bool = False
    """The steps that stay lose their reasoning, as the newest would not fit with it."""


class FrameEnded(Event):
    type: Literal["frame_ended"] = "frame_ended"
    outcome: Outcome


class FrameDeleted(Event):
    type: Literal["frame_deleted"] = "frame_deleted"


class Posted(Event):
    """A message on a team's board."""

    type: Literal["posted"] = "posted"
    author: str
    text: str
    verdict: str | None = None
    """The typed outcome that steers the team, where its mode asks for one."""
    turn: int


class Adapted(Event):
    """The server refused something, so later requests do without it."""

    type: Literal["adapted"] = "adapted"
    model: str
    refused: tuple[str, ...] = ()
    context_tokens: int | None = None


class ModelDown(Event):
    """A model could not answer, so its frames go on with a fallback."""

    type: Literal["model_down"] = "model_down"
    model: str
    reason: str
    back: float | None
    """The earliest time at which it may answer. `None` if waiting will not help."""
    until: float
    """The time before which it is left alone, as long as another model works."""


class Notice(Event):
    """For the person; the model does not see it."""

    type: Literal["notice"] = "notice"
    text: str


class HostRequested(Event):
    """Code asked the sandbox's proxy for a host, for the first time in this process."""

    type: Literal["host_requested"] = "host_requested"
    host: str
    """As HOST:PORT."""
    allowed: bool


class Judged(Event):
    """One layer of proof has looked at a claim that the work is done.

    `before` is the check, run before the work. `tests` are the new ones, on the original code.
    """

    type: Literal["judged"] = "judged"
    layer: Literal["doubts", "check", "requirements", "review", "before", "tests"]
    claim: int
    """The step that made the claim."""
    files: str | None = None
    """A stamp of the files that were judged."""
    passed: bool = True
    answer: str = ""
    text: str = ""
    doubts: tuple[str, ...] = ()
    requirements: tuple[Requirement, ...] = ()
    command: str = ""
    """What was run."""
    note: str = ""
    """What it shows, for the summary."""
    failed: int | None = None
    """How many checks or new tests failed without the work. `None` if that is not known."""
    topics: tuple[str, ...] = ()
    """Of `doubts`: the kinds of objection that the model has now heard."""


class Compared(Event):
    """A step wrote a table or a document, which was compared by meaning with what it had been."""

    type: Literal["compared"] = "compared"
    step: int
    path: str
    summary: str = ""
    """How the user's file now differs from what it was before the run."""
    lost: str = ""
    """What it lacks now, though no step asked for that."""
    sources: tuple[str, ...] = ()
    """For a file that the run made: those that it seems made from."""
    unasked: tuple[str, ...] = ()
    """The keys of the losses in `lost`."""
    asked: tuple[str, ...] = ()
    """For a file that the run made: the keys of those that a step asked for."""
    put_back: str = ""
    """If the file was put back: a digest of the step's code. The rest then tells of that step."""
    diff: str = ""

    def in_words(self, doubts: tuple[str, ...]) -> str:
        """With what it has lost, unless a doubt says that."""
        is_news = self.lost and not any(self.lost in doubt for doubt in doubts)
        return "; ".join(filter(None, [self.summary, f"lost {self.lost}" if is_news else ""]))


class Copied(Event):
    """From here on, the work is done in this copy of the workspace."""

    type: Literal["copied"] = "copied"
    name: str
    source: str | None = None
    """The copy that it was made from, whose changes it holds. `None` is the user's folder."""
    depth: int = 0
    """How far the workspace lies below the top of what was copied."""
    at_own_path: bool = False
    has_git: bool = False
    """It has a repository of its own, which stands for the user's."""


class Applying(Event):
    """What is about to be written to the user's folder. An `Applied` follows, unless killed."""

    type: Literal["applying"] = "applying"
    copy_name: str
    changes: tuple[FileChange, ...] = ()
    """From the user's version to the merged one, for files and for git's refs and index."""
    merged: tuple[str, ...] = ()
    """The files that both the user and the run had changed."""


class Applied(Event):
    """A copy's work reached the user's folder or repository."""

    type: Literal["applied"] = "applied"
    copy_name: str
    changes: tuple[FileChange, ...] = ()
    merged: tuple[str, ...] = ()
    retried: tuple[str, ...] = ()
    """Paths whose changes were made in an earlier copy, and had been in conflict."""
    problems: tuple[tuple[str, str], ...] | None = None
    """Each path that has not reached the user, with what to do. `None` leaves the earlier ones."""
    conflicts: tuple[str, ...] = ()
    """Those of them that another `apply` may yet merge."""
    doubts: tuple[str, ...] = ()
    kept_in: str | None = None
    """The folder with the run's version of what could not be delivered."""
    commits: tuple[Commit, ...] | None = None
    """The copy's, each with the branch that holds it now. `None` if git was left alone."""
    branch: str | None = None
    """With `--branch`: the ref that has the work."""
    is_whole: bool = False
    """Nothing waits in the copy any more, and it is removed."""


class AttemptStarted(Event):
    type: Literal["attempt_started"] = "attempt_started"
    first: int
    """The number of the first attempt at the same work. Of those, only one stands."""
    to_step: int
    """The last step before it."""
    is_parallel: bool = False


class AttemptEnded(Event):
    type: Literal["attempt_ended"] = "attempt_ended"
    number: int
    outcome: Outcome
    to_step: int
    """The last step before the attempts."""
    lesson: str
    findings: Findings | None = None
    """If it completed, and may be compared with another."""
    back_to: int | None = None
    """In runs whose attempts worked in place: the attempt that was put back."""


class Picked(Event):
    """The attempts from `first` on are over, and the one of this number stands; if 0, none."""

    type: Literal["picked"] = "picked"
    number: int
    first: int
    outcome: Outcome


class RunEnded(Event):
    type: Literal["run_ended"] = "run_ended"
    outcome: Outcome


class Undone(Event):
    """The events from position `since` up to this one count only for what they spent."""

    type: Literal["undone"] = "undone"
    to_step: int
    since: int


class FilesUndone(Event):
    """The changes to `paths` from position `since` on were taken back. The steps stand."""

    type: Literal["files_undone"] = "files_undone"
    to_step: int
    since: int
    names: str
    """The paths in short, for a reader."""
    paths: tuple[str, ...]
    changes: tuple[FileChange, ...] = ()
    """What is left of the run's changes to them."""


class Redone(Event):
    """Only where attempts worked in place: the `Undone` with this `since` no longer counts."""

    type: Literal["redone"] = "redone"
    attempt: int
    since: int


class Thinking(Event):
    """A request went to the model."""

    stored = False
    type: Literal["thinking"] = "thinking"
    is_step: bool = True
    """Otherwise its reply is for the agent's own use, such as a handover."""
    format: str | None = None
    context_tokens: int | None = None


class Streamed(Event):
    """The start of a reply that is still being written."""

    stored = False
    type: Literal["streamed"] = "streamed"
    text: str
    said: str = ""
    """All its own text so far, without reasoning and native calls."""
    reasoning: str = ""


class Declined(Event):
    """The model or a content filter refused the request, which ends the run."""

    stored = False
    type: Literal["declined"] = "declined"


class Progress(Event):
    """A download or conversion moved on."""

    stored = False
    type: Literal["progress"] = "progress"
    label: str
    done: int
    total: int


# The time before one of these was not spent at work.
AFTER_A_PAUSE = (RunStarted, Undone, FilesUndone, Applying, Applied, Picked)

EVENT_TYPES: dict[str, type[Event]] = {
    kind.model_fields["type"].default: kind for kind in Event.__subclasses__() if kind.stored
}
