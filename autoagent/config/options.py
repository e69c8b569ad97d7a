"""The options that a program or the command line gives, and the settings that they become."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

from pydantic import ValidationError

from autoagent.config.team_file import load_team
from autoagent.core.errors import UsageError, did_you_mean
from autoagent.core.settings import Settings
from autoagent.models.endpoint import EMBEDDED, is_embedded

_Path = str | os.PathLike[str]
_PATH_LISTS = ("files", "allow_read", "mcp", "plugins")


class Options(TypedDict, total=False):
    """The settings of `autoagent run`, under their flags' names. `None` leaves one unset."""

    name: str | None
    role: str | None
    constraints: Sequence[str]
    resources: Sequence[str]
    workspace: _Path
    files: Sequence[_Path]
    model: str | None
    fast_model: str | None
    base_url: str | None
    profile: Literal["standard", "small"] | None
    format: Literal["json", "react"] | None
    temperature: float | None
    reasoning_effort: str | None
    max_reply_tokens: int | None
    context_tokens: int | None
    continuous: bool | None
    max_steps: int | None
    max_cost: float | None
    max_tokens: int | None
    max_minutes: float | None
    check: str | None
    allow: Sequence[str]
    deny: Sequence[str]
    allow_hosts: Sequence[str]
    allow_read: Sequence[_Path]
    allow_network: bool
    no_sandbox: bool
    team: _Path | None
    mcp: Sequence[_Path]
    plugins: Sequence[_Path]


def settings_from(options: Mapping[str, Any]) -> Settings:
    """Validate the options. `model_fields_set` tells which of them were given."""
    given = {
        name: _normal(name, value) for name, value in options.items() if value not in (None, (), [])
    }
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        flag = "--" + str(problem["loc"][0]).replace("_", "-")
        raise UsageError(
            f"{flag} cannot be {problem['input']!r}: {problem['msg'].lower()}."
        ) from None


def _normal(name: str, value: Any) -> object:
    """Paths become absolute, so that a resume finds them from any folder."""
    if name not in Settings.model_fields:
        raise UsageError(f'There is no option "{name}".{did_you_mean(name, Settings.model_fields)}')
    if Settings.model_fields[name].default == ():
        value = [value] if isinstance(value, str | os.PathLike) else list(value)
    if name in _PATH_LISTS:
        return [_absolute(path) for path in value]
    if name == "allow_hosts":
        from autoagent.web.addresses import parse_allowed

        for entry in value:
            parse_allowed(entry)
    if name == "goals":
        return [goal.strip() for goal in value if goal.strip()]
    if name == "team":
        return load_team(Path(value).expanduser())
    if name == "workspace":
        return os.path.realpath(_absolute(value))
    if (
        name in ("model", "fast_model")
        and value != EMBEDDED
        and is_embedded(value)
        and os.path.isfile(_absolute(value))
    ):
        return _absolute(value)
    return value


def _absolute(path: _Path) -> str:
    return os.path.abspath(os.path.expanduser(path))
