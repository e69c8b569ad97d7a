"""A job's named values: their types, and how they get into goals and to code."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date

from autoagent.core.errors import UsageError, did_you_mean
from autoagent.core.settings import Option
from autoagent.core.text import listed, one_line

NAME = re.compile(r"[a-z][a-z0-9_]{0,39}", re.I | re.A)
MAX_VALUE_CHARACTERS = 10_000
TYPES = {
    "text": "text",
    "integer": "a whole number",
    "number": "a number, such as 2.5",
    "boolean": "true or false",
    "date": "a date, as YYYY-MM-DD",
}


@dataclass(frozen=True)
class Parameter:
    type: str = "text"
    default: str | None = None
    """`None` if each run must give a value."""

    def read(self, text: str) -> str | None:
        """The value as code gets it, or `None` if it is not of this type."""
        bare = text.strip()
        try:
            match self.type:
                case "integer":
                    return str(int(bare))
                case "number":
                    return bare if math.isfinite(float(bare)) else None
                case "boolean":
                    return bare.lower() if bare.lower() in ("true", "false") else None
                case "date":
                    return date.fromisoformat(bare).isoformat()
        except ValueError:
            return None
        return text


def as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def variable_of(name: str) -> str:
    """Code gets a value in the environment, where it cannot be taken for code."""
    return f"PARAM_{name.upper()}"


def pairs(given: Mapping[str, object] | Iterable[str]) -> dict[str, str]:
    """From the library's mapping, or from the flag's KEY=VALUE."""
    if isinstance(given, Mapping):
        given = [f"{name}={as_text(value)}" for name, value in given.items() if value is not None]
    found = {}
    for entry in given:
        name, has_value, value = entry.partition("=")
        if not (has_value and NAME.fullmatch(name)):
            raise UsageError(
                Option("set"),
                f' takes NAME=VALUE, with a name of letters, digits and "_", not '
                f'"{one_line(entry, 60)}".',
            )
        if "\0" in value or len(value) > MAX_VALUE_CHARACTERS:
            raise UsageError(
                f'The value of "{name}" has a null character, or over {MAX_VALUE_CHARACTERS:,} '
                "characters. Pass it as a file with ",
                Option("files"),
            )
        found[name] = value
    return found


def values_of(
    parameters: Mapping[str, Parameter], given: Mapping[str, object] | Iterable[str]
) -> dict[str, str]:
    """A value for each parameter. Raises `UsageError` for one that is unknown, unfit or lacking."""
    texts, values = pairs(given), {}
    for name in sorted(texts.keys() - parameters.keys()):
        known = f" It has {listed(list(parameters), 10)}." if parameters else " It has none."
        hint = did_you_mean(name, parameters) or known
        raise UsageError(f'The job has no parameter "{name}".{hint}')
    for name, parameter in parameters.items():
        if (text := texts.get(name, parameter.default)) is None:
            raise UsageError(f'The job needs a value for "{name}". Give it with ', Option("set"))
        if (value := parameter.read(text)) is None:
            wanted = TYPES[parameter.type]
            raise UsageError(f'"{name}" must be {wanted}, not "{one_line(text, 60)}".')
        values[name] = value
    return values


def declared_by(values: Mapping[str, str]) -> dict[str, Parameter]:
    """Each of the narrowest type that keeps its value as it was typed, so "007" is text."""

    def fits(kind: str, text: str) -> bool:
        is_plain = kind != "number" or re.fullmatch(r"-?(?:0|[1-9]\d*)\.\d+", text)
        return bool(is_plain) and Parameter(kind).read(text) == text

    kinds = ("integer", "number", "boolean", "date", "text")
    return {
        name: Parameter(next(kind for kind in kinds if fits(kind, text)), text)
        for name, text in values.items()
    }


def filled(text: str, values: Mapping[str, str]) -> str:
    """With each {name} replaced. Other braces stay, as do those in a value."""
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), text)
