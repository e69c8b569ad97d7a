"""Errors, sorted by who reads them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Literal

from autoagent.core.settings import Option

Finding = Literal["", "no_table", "no_rows", "needs_edit", "only_copies"]
"""What a statement on a table came to. Rules read this, as a file can put any words in a text."""


class AutoagentError(Exception):
    """A fault whose message tells a person the cause and the cure, with any setting as data."""

    exit_code = 1

    def __init__(self, *parts: str | Option) -> None:
        self.parts = (*parts, ".") if parts and isinstance(parts[-1], Option) else parts
        super().__init__(self.for_terminal())

    def for_terminal(self) -> str:
        return "".join(map(str, self.parts))

    def for_library(self) -> str:
        return "".join(p.for_library() if isinstance(p, Option) else p for p in self.parts)


class UsageError(AutoagentError):
    """Bad flags, settings or input files."""

    exit_code = 2


class CommandError(Exception):
    """A command failed. The model reads the message, and the run goes on."""

    finding: Finding = ""


class FindingError(CommandError):
    def __init__(self, message: str, finding: Finding = "") -> None:
        super().__init__(message)
        self.finding = finding


class SilentFailureError(CommandError):
    """A program failed and printed nothing, as `grep` does when it finds nothing."""


class UnusableReplyError(Exception):
    """A reply holds no command that is safe to run. The model reads the message."""


class Halt(BaseException):
    """Ends the whole run from any depth.

    Not an `Exception`, so that a command's own error handling cannot swallow it.
    """

    def __init__(self, status: str, reason: str, cure: Option | None = None) -> None:
        super().__init__(reason)
        self.status, self.reason, self.cure = status, reason, cure


@contextmanager
def halt_on_error() -> Iterator[None]:
    """End the run, where the gate would pass the error to the model as a command's result."""
    try:
        yield
    except AutoagentError as error:
        raise Halt("failed", str(error)) from error


def did_you_mean(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence, with a leading space, that names the nearest choice; empty if none is near."""
    nearest = get_close_matches(word[:200], list(choices), n=1, cutoff=cutoff)
    return f' Did you mean "{nearest[0]}"?' if nearest else ""
