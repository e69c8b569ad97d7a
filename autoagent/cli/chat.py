"""`chat`."""

from typing import Any

from autoagent.cli import flags as f
from autoagent.core.settings import SETTINGS


@f.with_settings(name for name in SETTINGS if name not in ("job", "set", "no_replay", "save"))
def chat(json: f.Json = False, **options: Any) -> None:
    """Talk with the agent in one workspace. Commands that only read run unasked.

    Ctrl-C ends a step, /undo takes back the last turn, and Ctrl-D leaves.
    """
    from autoagent.cli.conversation import converse

    converse(options, json)
