"""The text of a `.env` file as values. Whatever is skipped or doubtful gets a warning."""

import io
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from dotenv.parser import Binding, parse_stream

from autoagent.config.variables import NAMES
from autoagent.core.environment import PLACEHOLDER, Environment
from autoagent.core.errors import did_you_mean

MAX_VALUE_CHARACTERS = 100_000
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_SINGLE_QUOTED = re.compile(r"[^=]*=\s*'")
_CURLY_QUOTED = re.compile(r"[“„‘](.*)[”“’]")
_SWALLOWED = re.compile(r"\n(export +)?[A-Z][A-Z0-9_]+=(?!=|$)", re.M)


@dataclass(frozen=True)
class Dotenv:
    values: dict[str, str] = field(default_factory=dict)
    written: dict[str, str] = field(default_factory=dict)
    """The values before `${NAME}` was filled in."""
    borrowed: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each value, the shell's variables in it that may be secret."""
    warnings: list[tuple[int, str]] = field(default_factory=list)
    """Each a line number, and a sentence that holds no value."""


def parse_dotenv(text: str, shell: Environment) -> Dotenv:
    file = Dotenv()
    values, warnings = file.values, file.warnings
    known = ChainMap(shell.shell, values)
    for binding in parse_stream(io.StringIO(text)):
        name, source = binding.key, binding.original.string
        line = binding.original.line + source[: len(source) - len(source.lstrip())].count("\n")
        if name is None and not binding.error:
            continue
        if name is None or binding.value is None or not _NAME.fullmatch(name):
            lines = source.strip().count("\n")
            last = f", and so is all up to line {line + lines}: close its quote" * bool(lines)
            warnings.append((line, f"it is not NAME=value, so it is skipped{last}."))
            continue
        value, problem = _value(binding, known)
        is_ours = name in NAMES
        if not problem and PLACEHOLDER.fullmatch(value):
            value = ""
            if name == "OPENAI_API_KEY" and name not in values and not shell.get(name):
                problem = "is still a template's placeholder, so it counts as not set."
        elif is_ours and value and values.get(name, value) != value:
            problem = "is set again, and this later value is used."
        elif not is_ours and (name.upper() in NAMES or name.startswith("AUTOAGENT_")):
            problem = f"is not a setting.{did_you_mean(name.upper(), NAMES)}"
        if problem:
            warnings.append((line, f"{name} {problem}"))
        # A template's empty line further down must not blank what the user added at the top.
        if value or "${" in binding.value:
            file.written[name] = binding.value.strip()
        if value:
            used = [] if _SINGLE_QUOTED.match(source) else _VARIABLE.findall(binding.value)
            taken = tuple(dict.fromkeys(t for n, _ in used for t in _taken(n, file, shell)))
            values[name], file.borrowed[name] = value, taken
    return file


def _taken(name: str, file: Dotenv, shell: Environment) -> Iterator[str]:
    """The shell's variables behind `${name}` that may be secret."""
    value = shell.get(name)
    if not value or value == file.values.get(name):
        yield from file.borrowed.get(name, ())
    elif not shell.is_plain(name):
        yield name


def _value(binding: Binding, known: Mapping[str, str]) -> tuple[str, str | None]:
    value = (binding.value or "").strip()
    if _SWALLOWED.search(value):
        return "", "has an unclosed quote that takes in the lines below. They are all skipped."
    if quoted := _CURLY_QUOTED.fullmatch(value):
        value = quoted[1]
    if _SINGLE_QUOTED.match(binding.original.string):
        return value, None
    for found in _VARIABLE.finditer(value):
        if found[1] not in known and found[2] is None:
            return "", f"uses {found[0]}, which is not set, so it is skipped."
    # Lines that each repeat the one above would otherwise grow without bound.
    size = len(value) + sum(len(known.get(name, "")) for name, _ in _VARIABLE.findall(value))
    if size > MAX_VALUE_CHARACTERS:
        return "", f"is over {MAX_VALUE_CHARACTERS:,} characters, so it is skipped."
    return _VARIABLE.sub(lambda found: known.get(found[1]) or found[2] or "", value), None
