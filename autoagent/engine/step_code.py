"""What a step ran, by which it is judged, and is known again when the model insists on it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from autoagent.core.errors import CommandError
from autoagent.core.events import Compared
from autoagent.engine.results import digest_of
from autoagent.engine.state import RunState
from autoagent.workspace.paths import Workspace

_SCRIPT = re.compile(r"(?<![\w./-])[\w./-]+\.(?:py|sh|[Rr]|[cm]?js|rb|pl)\b")
_MOST_SCRIPTS, _MOST_BYTES = 5, 200_000


def code_of(workspace: Workspace, args: Mapping[str, Any]) -> str:
    """A call's arguments, and the scripts that they name."""
    texts = [str(value)[:_MOST_BYTES] for name, value in args.items() if name != "timeout"]
    for name in list(dict.fromkeys(_SCRIPT.findall(" ".join(texts))))[:_MOST_SCRIPTS]:
        with suppress(CommandError):
            texts.append(workspace.read_bytes(name, _MOST_BYTES).decode(errors="replace"))
    return "\n".join(texts)


def mark_of(code: str) -> str:
    """The same for code that differs only in comments, spacing and what it prints."""
    from autoagent.documents.comparing.intent import bare

    return digest_of(ascii(bare(code).split()))


def put_back_before(state: RunState, frame: int, step: int, mark: str) -> list[Compared]:
    """The files that were put back after this very code, in a step whose result was read."""
    return [e for e in state.compared if e.put_back == mark and e.frame == frame and e.step < step]
