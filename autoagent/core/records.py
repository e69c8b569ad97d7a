"""Small values that events are made of. They are stored, so they follow the journal's version."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from autoagent.core.settings import Option

Status = Literal["completed", "failed", "capped", "stuck", "gave_up", "stopped", "partial"]

INDIRECT_TOOL = "use_command"


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Requirement(Record):
    """One thing that the goals ask for, and what a reviewer found."""

    text: str
    status: Literal["met", "unmet", "unknown"] = "unknown"
    evidence: str = ""


class Source(Record):
    """A page or a download that the run read."""

    url: str
    """Where it was found, after any redirect."""
    title: str = ""
    date: str = ""
    """When it says that it was published, as YYYY-MM-DD."""


class Claim(Record):
    """A figure or a quotation that the model typed, and where it came from."""

    text: str
    """As written: a figure with its scale or percent sign, a quotation without its marks."""
    file: str | None
    """`None` for the answer."""
    status: Literal["sourced", "computed", "untraced"]
    source: str | None = None
    """An address, a file, "the goals" or "step 4". If untraced: where the nearest is, if any."""
    excerpt: str = ""
    """The passage there, or the sum that gives it."""
    kind: Literal["figure", "quotation"] = "figure"
    mark: tuple[int, int] | None = None
    """Where in the excerpt it stands, or the nearest does."""
    miscited: bool = False
    """It is untraced because it is in another source than the one that it cites."""
    step: int | None = None
    """The step that read or computed it."""
    before: str = ""
    """The plain text just before it in its paragraph or cell, by which a report finds it."""
    cell: str = ""
    """In a workbook, as Sheet1!B5."""


class Outcome(Record):
    status: Status
    reason: str
    """For a completed child frame, its answer."""
    cure: Option | None = None
    """For a capped run, the cap to raise and a value that would let it go on."""
    unmet: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    proof: tuple[str, ...] = ()
    """What passed: the check, the review, or both."""
    proof_notes: tuple[str, ...] = ()
    """How much that shows: how the check and the new tests fared without the work."""
    verified: bool = False
    requirements: tuple[Requirement, ...] = ()
    check_output: str = ""
    """The last lines of the check's latest run."""
    output: Any = None
    """The answer as data, under an output schema."""
    claims: tuple[Claim, ...] = ()
    cited: tuple[str, ...] = ()
    """The `url` of each source that the answer or a deliverable cites."""
    replayed: bool = False


class Findings(Record):
    """What an attempt came to, in a form that another's can be compared with."""

    files: str = ""
    """A digest of the files that it changed, apart from their layout."""
    unordered: str = ""
    """The same without the order of lines, if it computed new files and sorted nothing."""
    output: str = ""
    """What its code printed last, if that was short."""
    facts: tuple[str, ...] = ()
    """The words of its answer that came from its results."""
    losses: tuple[str, ...] = ()
    """The files that were there before it, and that it changed or removed."""
    values: tuple[str, ...] = ()
    """The words and numbers that it computed last, or without that, those of its answer."""
    tables: tuple[str, ...] = ()
    """The tables that a small model worked on."""
    way: str = ""
    """How it worked on them: by `query`, `script` or `reading`."""
    shown: str = ""
    """Its changes in a few lines, for the user."""


class Thoughts(Record):
    text: str = ""
    reasoning: str = ""
    plan: str = ""
    criticism: str = ""
    speak: str = ""


class Decision(Record):
    """A reply, once it has been read."""

    thoughts: Thoughts = Thoughts()
    name: str
    args: dict[str, Any]


class ToolCall(Record):
    """One command that a reply asks for."""

    id: str = ""
    """Empty unless it was a native call."""
    name: str
    args: dict[str, Any]
    indirect: bool = False
    """It came through `INDIRECT_TOOL`, which stands for the commands that are not declared."""
    problem: str | None = None
    """Why its arguments could not be read."""


class Replay(Record):
    """A reply's items as they were received. Only the model that made them gets them back."""

    maker: str
    items: tuple[dict[str, Any], ...] = ()
    opaque: tuple[int, ...] = ()
    """Which items are reasoning, and may be signed, so that they cannot be changed."""


class Usage(Record):
    input_tokens: int = 0
    cached_tokens: int = 0
    """The part of `input_tokens` that came from the server's cache."""
    cache_write_tokens: int = 0
    """The part of `input_tokens` that was put into it, where that costs extra."""
    output_tokens: int = 0
    reasoning_tokens: int = 0
    """The part of `output_tokens` that was thinking, where the server says."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            reasoning_tokens=self.reasoning_tokens + other.reasoning_tokens,
        )

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens


class FileState(Record):
    kind: Literal["file", "folder", "link"]
    mode: int
    size: int = 0
    digest: str = ""
    """A file's SHA-256, or a link's target."""
    kept: bool = True
    """The snapshots hold its content, so undo can bring it back."""
    metadata: str | None = None
    """The digest of its owner and attributes. Empty if they are plain, and `None` if unknown."""
    links: tuple[str, ...] = ()
    """Its other names in the workspace, if it is a hard link."""

    def __eq__(self, other: object) -> bool:
        """`metadata` and `links` only help undo, so comparisons pass over them."""
        return isinstance(other, FileState) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[object, ...]:
        return self.kind, self.mode, self.size, self.digest, self.kept


class Version(Record):
    """A file as the agent last saw or left it."""

    digest: str | None = None
    """`None` if unknown, and then any content counts as seen."""
    encoding: str | None = None
    """The one that the agent named."""


class Commit(Record):
    """One that the run made."""

    id: str
    branch: str | None
    """Empty if it is on none; `None` if the run has since dropped it, as an amend does."""
    subject: str
    repository: str = ""
    """The folder of a repository inside the workspace; empty for the workspace's own."""
    drafts: tuple[str, ...] = ()
    """The files whose uncommitted work, the user's, it holds."""


class FileChange(Record):
    path: str
    """Relative to the workspace, with forward slashes."""
    before: FileState | None
    after: FileState | None
