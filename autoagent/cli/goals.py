"""Where a run's goals come from: flags, files, standard input, or questions."""

import sys
from pathlib import Path
from typing import Any

from autoagent.api.sources import MAX_SETTINGS_BYTES, read_text
from autoagent.cli import ai_settings
from autoagent.core.decoding import decode
from autoagent.core.errors import UsageError
from autoagent.ui.approval import ask
from autoagent.ui.screen import Screen

_SAVED_AS = Path("ai_settings.yaml")


def gather_goals(options: dict[str, Any], screen: Screen) -> None:
    """Fill in `options`, and take out the flags that only say where to look."""
    goals = [
        _from_standard_input(options) if goal == "-" else goal for goal in options["goals"] or ()
    ]
    if goal_file := options.pop("goal_file"):
        goals.append(
            _from_standard_input(options)
            if str(goal_file) == "-"
            else read_text(goal_file, "the goal file")
        )
    options["goals"] = goals
    if settings_file := options.pop("ai_settings"):
        for name, value in ai_settings.load(settings_file).items():
            options[name] = options[name] or value
    if options["goals"]:
        return
    if sys.stdin and sys.stdin.isatty():
        _interview(options, screen)
    elif options["continuous"]:  # Without -c, a pipe holds the answers to approvals.
        options["goals"] = [_from_standard_input(options)]


def _from_standard_input(options: dict[str, Any]) -> str:
    data = sys.stdin.buffer.read(MAX_SETTINGS_BYTES + 1) if sys.stdin else b""
    if len(data) > MAX_SETTINGS_BYTES:
        raise UsageError(f"The goal is over {MAX_SETTINGS_BYTES:,} bytes. Pass long text with -f.")
    return decode(data).text


def _interview(options: dict[str, Any], screen: Screen) -> None:
    screen.line(("Describe your agent.", "bold"), " Enter alone skips a question.")
    options["name"] = options["name"] or ask(screen, "Name: ") or None
    options["role"] = (
        options["role"] or ask(screen, "Role (such as: a careful researcher): ") or None
    )
    while goal := ask(screen, f"Goal {len(options['goals']) + 1}: "):
        options["goals"].append(goal)
    if not options["goals"]:
        return
    verb = "Replace" if _SAVED_AS.exists() else "Save these answers as"
    if (ask(screen, f"{verb} {_SAVED_AS}? [y/N] ") or "").lower() in ("y", "yes"):
        try:
            ai_settings.save(_SAVED_AS, options)
        except OSError as error:
            screen.line((f"Cannot save {_SAVED_AS}: {error.strerror}. The run goes on.", "yellow"))
        else:
            screen.line(f"Saved. Use it again with: autoagent run -C {_SAVED_AS}")
