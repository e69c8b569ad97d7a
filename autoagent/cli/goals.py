"""Where a run's goals come from: flags, files, standard input, or questions."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from autoagent.config.sources import MAX_SETTINGS_BYTES, read_text, text_in
from autoagent.core.errors import UsageError
from autoagent.ui.screen import Screen

_SAVED_AS = Path("ai_settings.yaml")


def gather_goals(
    options: dict[str, Any], goal_file: Path | None, settings_file: Path | None, screen: Screen
) -> None:
    """Fill in the goals of `options`, and what else AutoGPT's file or the user's answers give."""

    def warn(text: str) -> None:
        screen.line((text, "yellow"))

    goals = [_from_standard_input(warn) if g == "-" else g for g in options["goals"] or ()]
    if goal_file:
        piped = str(goal_file) == "-"
        goals.append(
            _from_standard_input(warn) if piped else read_text(goal_file, "the goal file", warn)
        )
    options["goals"] = goals
    if options.get("job"):
        return
    is_terminal = bool(sys.stdin and sys.stdin.isatty())
    if settings_file:
        _fill_from(settings_file, options, warn)
        if not options["goals"] and not is_terminal:
            raise UsageError(
                f"{settings_file} has no goals. List some under ai_goals, or use --goal."
            )
    if options["goals"]:
        return
    if is_terminal:
        _interview(options, screen)
    elif options["continuous"]:  # Without -c, a pipe holds the answers to approvals.
        options["goals"] = [_from_standard_input(warn)]


def _fill_from(file: Path, options: dict[str, Any], warn: Callable[[str], None]) -> None:
    from autoagent.config import ai_settings

    for name, value in ai_settings.load(file, warn).items():
        if options[name] in (None, []):
            options[name] = value


def _from_standard_input(warn: Callable[[str], None]) -> str:
    data = sys.stdin.buffer.read(MAX_SETTINGS_BYTES + 1) if sys.stdin else b""
    if len(data) > MAX_SETTINGS_BYTES:
        raise UsageError(f"The goal is over {MAX_SETTINGS_BYTES:,} bytes. Pass long text with -f.")
    return text_in(data, "standard input", warn)


def _interview(options: dict[str, Any], screen: Screen) -> None:
    if os.path.isfile(_SAVED_AS):
        screen.line((f"To use the answers in {_SAVED_AS} instead, pass -C {_SAVED_AS}.", "dim"))
    screen.line(
        ("Describe your agent.", "bold"), " Enter alone skips a question or ends the goals."
    )
    for name, question in (("name", "Name: "), ("role", "Role (such as: a careful researcher): ")):
        if not options[name]:
            if (answer := screen.ask(question, pasted=True)) is None:
                return
            options[name] = answer or None
    while goal := screen.ask(f"Goal {len(options['goals']) + 1}: ", pasted=True):
        options["goals"].append(goal)
    if options["goals"]:
        _offer_to_save(options, screen)


def _offer_to_save(options: dict[str, Any], screen: Screen) -> None:
    from autoagent.config import ai_settings

    question = (
        "Replace {} with these answers?" if _SAVED_AS.exists() else "Save these answers as {}?"
    )
    if (screen.ask(f"{question.format(_SAVED_AS)} [y/N] ") or "").lower() not in ("y", "yes"):
        return
    try:
        ai_settings.save(_SAVED_AS, options)
    except OSError as error:
        screen.line((f"Cannot save {_SAVED_AS}: {error.strerror}. The run goes on.", "yellow"))
    else:
        screen.line(f"Saved. Use it again with: autoagent run -C {_SAVED_AS}")
