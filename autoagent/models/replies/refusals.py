"""The limits on a reply, and the reasons for refusing one."""

from autoagent.core.errors import UnusableReplyError
from autoagent.core.prompts import render
from autoagent.core.text import encodable, one_line

MAX_CHARACTERS = 4_000_000
MAX_DEPTH = 64
MAX_PARTS = 500
"""Objects, tags and labels that stand side by side in a reply."""
MAX_REPAIR_PARTS = 50_000
"""Values and inner quotes in JSON that is not valid."""


def refusal(reason: str, **values: object) -> UnusableReplyError:
    """The error for a key of `prompts/replies.toml`. What it quotes is kept short."""
    shown = {name: encodable(one_line(str(value), 60)) for name, value in values.items()}
    return UnusableReplyError(render(f"replies.{reason}", **shown))


def near(text: str, position: int) -> str:
    return text[max(position - 25, 0) : position + 25]
