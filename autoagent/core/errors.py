"""Errors, sorted by who reads them."""

from collections.abc import Iterable
from difflib import get_close_matches


class AutoagentError(Exception):
    """A fault whose message tells a person the cause and the cure."""

    exit_code = 1


class UsageError(AutoagentError):
    """Bad flags, settings or input files."""

    exit_code = 2


class CommandError(Exception):
    """A command failed. The model reads the message, and the run goes on."""


class UnusableReplyError(Exception):
    """A reply holds no command that is safe to run. The model reads the message."""


class Halt(BaseException):
    """Ends the whole run from any depth.

    Not an `Exception`, so that a command's own error handling cannot swallow it.
    """

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason


def did_you_mean(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence, with a leading space, that names the nearest choice; empty if none is near."""
    nearest = get_close_matches(word[:200], list(choices), n=1, cutoff=cutoff)
    return f' Did you mean "{nearest[0]}"?' if nearest else ""
