"""`/detach`: a conversation's job goes on as by `resume --overnight --detach`."""

from collections.abc import Iterator, Mapping
from typing import Any

from autoagent.core.prompts import render
from autoagent.core.settings import OVERNIGHT, SETTINGS, Option
from autoagent.runs.result import Result


def night_words(
    result: Result, text: str, flags: Mapping[str, Any], in_files: Mapping[str, Any]
) -> list[str]:
    """The command line. What the user chose, by a flag or in a file, beats `--overnight`."""
    # The night's money comes on top of the day's.
    options = {"max_cost": round(OVERNIGHT["max_cost"] + (result.cost_usd or 0), 2)}
    options |= {name: value for name, value in in_files.items() if name in OVERNIGHT}
    options |= {name: value for name, value in flags.items() if value is not None}
    message = render("conversation.detached", text=text)
    return ["resume", result.run, "--overnight", "--message", message, *_as_flags(options)]


def _as_flags(options: Mapping[str, Any]) -> Iterator[str]:
    """For the options that a resume takes, apart from whether to ask."""
    for name, value in options.items():
        setting = SETTINGS[name]
        if setting.on_resume == "fixed" or name in ("continuous", "overnight"):
            continue
        if isinstance(value, bool):
            yield from setting.flags[:1] if value else setting.flags[1:2]
        else:
            values = value if isinstance(value, list | tuple) else [value]
            yield from (f"{Option(name)}={each}" for each in values)
