"""A TOML table of options: the top of `autoagent.toml`, or a job's `[settings]`."""

import json
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from autoagent.config.options import VALIDATOR, read_options
from autoagent.config.toml_file import TomlFile
from autoagent.core import credentials
from autoagent.core.environment import Environment
from autoagent.core.errors import UsageError, did_you_mean
from autoagent.core.secrets import SECRET_NAME, Secrets
from autoagent.core.settings import SETTINGS, Settings
from autoagent.core.text import one_line

_BY_FLAG = {flag.lstrip("-"): name for name, each in SETTINGS.items() for flag in each.flags}
# Options whose value is the content of the file that they name.
_LOADED = ("team", "output_schema")
_URL_LOGIN = re.compile(r"://[^/\s:@]*:[^/\s]+@")
_URL_QUERY = re.compile(r"[?&]([\w-]+)=([^&\s]+)")


def options_in(
    file: TomlFile,
    environment: Environment,
    table: tuple[str, ...] = (),
    *,
    base: Path | None = None,
    skip: Collection[str] = (),
) -> dict[str, Any]:
    """The table's options, checked, as a program would give them. No file that they name is read.

    Paths start from `base`, by default the file's folder. The keys in `skip` are the caller's.
    """
    values: Any = file.values
    for depth, key in enumerate(table, 1):
        if not isinstance(values := values.get(key, {}), dict):
            raise file.error(table[:depth], f"{key} must be a table, under the line [{key}].")
    options = {}
    for name, value in values.items():
        try:
            if name not in skip:
                options[name] = _checked(name, value, base or file.path.parent, environment)
        except UsageError as error:
            raise file.error((*table, name), error.for_library()) from None
    return options


def with_lower(given: Mapping[str, Any], lower: Mapping[str, Any]) -> dict[str, Any]:
    """`given`, from `read_options`, over `lower`, from `options_in`. Denials add up.

    What it returns counts as given, so it beats the environment and `autoagent.toml`.
    """
    counted = {n: v for n, v in lower.items() if n not in given or SETTINGS[n].on_resume == "add"}
    below = {name: () for name, value in counted.items() if value == []} | read_options(counted)
    added = {
        name: tuple(dict.fromkeys([*below[name], *given[name]]))
        for name in below.keys() & given.keys()
        if SETTINGS[name].on_resume == "add"
    }
    return {**below, **given, **added}


def _checked(name: str, value: Any, base: Path, environment: Environment) -> Any:
    if name not in SETTINGS:
        raise UsageError(_unknown(name, value))
    if isinstance(value, str) and getattr(Settings, name) == ():
        value = [value]
    texts = [text for text in (value if isinstance(value, list) else [value]) if type(text) is str]
    if any(_holds_secret(name, text, environment) for text in texts):
        variable = next(iter(SETTINGS[name].variables), None)
        cure = f"Set {variable}" if variable else "Set a variable"
        raise UsageError(
            f"{name} holds a secret, and this file may be shared. {cure} in your shell or in .env "
            + ("instead." if variable else 'instead, and give code its name: env = ["NAME"].')
        )
    if any("\0" in text or (SETTINGS[name].is_path and not text) for text in texts):
        raise UsageError(f"{name} cannot be empty, or hold a NUL character.")
    if name in _LOADED:
        if not isinstance(value, str):
            raise UsageError(f"{name} must be the path of a file.")
        return _from(base, value)
    _check_type(name, value, environment)
    if SETTINGS[name].is_path:
        return [_from(base, text) for text in texts] if type(value) is list else _from(base, value)
    if str(value).lower().endswith(".gguf") and name.endswith("model"):
        return _from(base, value) if os.path.isfile(_from(base, value)) else value
    read_options({name: value})
    return value


def _unknown(name: str, value: object) -> str:
    said = f'there is no setting "{one_line(name, 60)}".'
    plain = name.lower().strip("-")
    if meant := _BY_FLAG.get(plain.replace("_", "-")):
        return f'{said} Did you mean "{meant}"?'
    if isinstance(value, dict):
        return f"{said} Settings need no heading: remove the line [{one_line(name, 60)}]."
    if SECRET_NAME.search(name) and isinstance(value, str) and not value.isdigit():
        return f"{said} Keys belong in your shell or in .env."
    return said + did_you_mean(plain.replace("-", "_"), SETTINGS)


def _check_type(name: str, value: object, environment: Environment) -> None:
    try:
        # Strictly, or `max_steps = true` would be one step. A date is of no setting's type.
        VALIDATOR.validate_json(json.dumps({name: value}, default=lambda _: {}), strict=True)
    except ValidationError as error:
        shown = environment.redact(json.dumps(value, default=str, ensure_ascii=False))
        problem = error.errors()[0]["msg"].replace("Input should", "it should")
        raise UsageError(f"{name} cannot be {one_line(shown, 60)}: {problem}.") from None


def _holds_secret(name: str, text: str, environment: Environment) -> bool:
    if name == "notify":
        # Apprise's addresses have their tokens anywhere, even in place of the host.
        parts = re.split(r"[/:@?&=\s]", text)
        return bool(_URL_LOGIN.search(text)) or any(
            len(part) > 9 and not credentials.is_data(part) for part in parts
        )
    named = Secrets()
    named.learn(dict(_URL_QUERY.findall(text)))
    if name == "env":
        named.learn(dict([text.partition("=")[::2]]))
    is_address = name != "check" and " " not in text
    has_login = is_address and bool(_URL_LOGIN.search(text))
    return has_login or any(named) or environment.redact(text) != text


def _from(base: Path, path: str) -> str:
    return os.path.abspath(base / os.path.expanduser(path))
