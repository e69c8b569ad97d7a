"""What a script read and gave when it was last trusted, to tell the next replay's from."""

from collections.abc import Mapping
from datetime import date
from typing import Literal

from pydantic import Field

from autoagent.core.records import FileChange, Record
from autoagent.jobs.shapes import Shape

_VERSIONS_KEPT, _ANSWER_KEPT = 20, 4_000


class Hold(Record):
    """Something that the model typed, and that is right only while something else stays."""

    literal: str
    on: Literal["inputs", "day", "year", "rows", "values", "spelling", "lookup", "marker"]
    """With `values`, no new one comes into `column`. With `spelling`, none takes this one's place.
    With `lookup`, each is found in the file that `literal` names. A `marker` is in each text."""
    column: str = ""
    known: tuple[str, ...] = ()
    """The digests of that column's values."""
    is_verbatim: bool = True

    def is_removed_from(self, code: str) -> bool:
        return self.is_verbatim and self.literal not in code


class Baseline(Record):
    """It holds digests and the names of columns, and of the data only what the script does."""

    format: Literal[1] = 1
    day: date
    script: str
    goals: str
    """Digests, as are the values of the dicts that follow."""
    values: dict[str, str] = Field(default_factory=dict)
    """The parameters' own values."""
    files: dict[str, str] = Field(default_factory=dict)
    """Those of the workspace that may matter, as the script left them."""
    read: dict[str, Shape] = Field(default_factory=dict)
    pages: dict[str, str] = Field(default_factory=dict)
    looked_at: tuple[str, ...] = ()
    """The files and pages that the model read, and whose content the script does not use."""
    made: tuple[str, ...] = ()
    """The files that are the job's own, and not the user's."""
    wrote: dict[str, Shape] = Field(default_factory=dict)
    printed: Shape | None = None
    swallowed: tuple[str, ...] = ()
    holds: tuple[Hold, ...] = ()
    adds_to: tuple[str, ...] = ()
    """The files that change again if the script runs twice."""


class Memory(Record):
    """What this machine keeps of a job's runs in one workspace."""

    of: str = ""
    """The digest of the job's own baseline, from which `baseline` follows."""
    baseline: Baseline | None = None
    answer: str = ""
    left: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """By file, the SHA-256 of the last versions that runs wrote."""
    given: dict[str, str] = Field(default_factory=dict)
    """The SHA-256 of each file that was copied in."""


def after_trusted_run(
    memory: Memory, changes: Mapping[str, FileChange], of: str, baseline: Baseline
) -> Memory:
    """Only a run that a script stands for makes its files the job's own to replace."""
    left: Mapping[str, tuple[str, ...]] = {
        path: (*memory.left.get(path, ()), change.after.digest)[-_VERSIONS_KEPT:]
        for path, change in changes.items()
        if change.after and path in baseline.made
    }
    earlier = {path: kept for path, kept in memory.left.items() if path in baseline.made}
    return memory.model_copy(update={"of": of, "baseline": baseline, "left": {**earlier, **left}})


def with_answer(memory: Memory, answer: str) -> Memory:
    return memory.model_copy(update={"answer": answer[:_ANSWER_KEPT]})
