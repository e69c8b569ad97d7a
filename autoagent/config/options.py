"""Turning the options that a program or the command line gives into a run's settings."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from autoagent.config.output_schema import load_schema
from autoagent.core.environment import Environment
from autoagent.core.errors import UsageError, did_you_mean
from autoagent.core.events import RunStarted
from autoagent.core.secrets import ANY_PLACEHOLDER, in_texts
from autoagent.core.settings import OVERNIGHT, SETTINGS, Option, Settings
from autoagent.core.spelling import real_path
from autoagent.memory.address import VARIABLE, without_login
from autoagent.models.endpoint import EMBEDDED, is_embedded

VALIDATOR = TypeAdapter(Settings)
# The workspace is fixed too, but it also says where to look for the run.
FIXED_ON_RESUME = [n for n, s in SETTINGS.items() if s.on_resume == "fixed" and n != "workspace"]


def read_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are set, validated, as the fields of `Settings` hold them."""
    given = {n: _normal(n, value) for n, value in options.items() if value not in (None, (), [])}
    if given.get("overnight"):
        given = OVERNIGHT | given
    if "verify_model" in given:
        given.setdefault("verify", True)
    try:
        valid = VALIDATOR.validate_python(given)
    except ValidationError as error:
        first = error.errors()[0]
        problem = f" cannot be {first['input']!r}: {first['msg'].lower()}."
        raise UsageError(Option(str(first["loc"][0])), problem) from None
    return {name: getattr(valid, name) for name in given}


def settings_for_start(given: Mapping[str, Any], environment: Environment) -> Settings:
    variables = {n: s.variables for n, s in SETTINGS.items() if s.stores_variable}
    unset = {n: environment.get(*names) for n, names in variables.items() if not given.get(n)}
    if given.get("memory") == "":  # Turned off for this run.
        del unset["memory"]
    workspace = os.path.realpath(given.get("workspace", Settings.workspace))
    options = {**given, **read_options(unset), "workspace": workspace}
    return Settings(**with_login_set_aside(options, environment))


def with_login_set_aside(given: Mapping[str, Any], environment: Environment) -> dict[str, Any]:
    """Settings are stored, so the password of `memory` goes where secrets are kept."""
    if not (url := given.get("memory")):
        return dict(given)
    if "@" in url:
        environment.dotenv[VARIABLE] = url
        environment.shell.pop(VARIABLE, None)
        environment.secrets.learn({VARIABLE: url})
    return {**given, "memory": without_login(url)}


def settings_for_resume(stored: Settings, given: Mapping[str, Any]) -> Settings:
    changes: dict[str, Any] = {"files": (), "notify": ()}  # Copied in already; never stored.
    for name, value in given.items():
        if SETTINGS[name].on_resume == "replace":
            changes[name] = value
        elif SETTINGS[name].on_resume == "add":
            changes[name] = tuple(dict.fromkeys([*getattr(stored, name), *value]))
    settings = replace(stored, **changes)
    for name, setting in SETTINGS.items():
        value = getattr(settings, name)
        if (
            setting.on_resume == "replace"
            and name not in changes
            and ANY_PLACEHOLDER.search(str(value))
        ):
            raise UsageError(
                "The run's ",
                Option(name),
                f" held a secret, which was not stored: {value}. Give it again.",
            )
    return settings


def refuse_fixed_changes(
    starts: Sequence[RunStarted], given: Mapping[str, Any], environment: Environment
) -> None:
    """A setting that a resume cannot change may be given again, but only as the run has it."""

    def as_stored(value: object) -> object:
        return in_texts(json.loads(json.dumps(value)), environment.secrets.mask)

    changed = [
        name
        for name in FIXED_ON_RESUME
        if given.get(name)
        # Only the first start lists the files that were copied in.
        and all(as_stored(given[name]) != as_stored(getattr(s.settings, name)) for s in starts)
    ]
    if changed:
        them = "them" if len(changed) > 1 else "it"
        raise UsageError(
            f"A resume of run {starts[0].run} cannot change ",
            *[part for name in changed for part in (", ", Option(name))][1:],
            f". Leave {them} out, or start a new run.",
            " To give this run more to do, send it a message." if "goals" in changed else "",
        )


def _normal_fallback(text: str) -> str:
    from autoagent.models.fallbacks import parts_of

    name, *words = parts_of(text)
    return " ".join([str(_normal("model", name)), *words])


def _normal(name: str, value: Any) -> object:
    if name not in SETTINGS:
        raise UsageError(f'There is no option "{name}".{did_you_mean(name, SETTINGS)}')
    if name == "set" and isinstance(value, Mapping):
        texts = {k: json.dumps(v) if isinstance(v, bool) else v for k, v in value.items()}
        return [f"{key}={text}" for key, text in texts.items() if text is not None]
    if is_list := getattr(Settings, name) == ():
        value = [value] if isinstance(value, str | os.PathLike) else list(value)
    match name:
        case "allow_hosts":
            from autoagent.web.addresses import parse_allowed

            for entry in value:
                parse_allowed(entry)
        case "memory" if value and isinstance(value, str):
            without_login(value)
        case "goals":
            return [goal.strip() for goal in value if goal.strip()]
        case "job" if isinstance(value, os.PathLike):
            return _absolute(value)
        case "team":
            from autoagent.config.team_file import load_team

            return load_team(Path(value).expanduser())
        case "output_schema":
            return load_schema(value)
        case "workspace":
            return str(real_path(_absolute(value)))
        case "fallback_models":
            return [_normal_fallback(each) if isinstance(each, str) else each for each in value]
        case "model" | "fast_model" if value != EMBEDDED and is_embedded(value):
            return _absolute(value) if os.path.isfile(_absolute(value)) else value
    if SETTINGS[name].is_path:
        return list(map(_absolute, value)) if is_list else _absolute(value)
    return value


def _absolute(path: str | os.PathLike[str]) -> str:
    """So that a resume finds it from any folder."""
    return os.path.abspath(os.path.expanduser(path))
