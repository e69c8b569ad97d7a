"""A TOML file of the user's, whose errors name their line."""

import re
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from autoagent.config.sources import text_in
from autoagent.core.errors import UsageError

_MOST_KEY_PARTS, _MOST_TRIES = 50, 20
# The parser's time and memory grow with the square of a key's parts.
_LONG_KEY = re.compile(
    rf"""(?<![\w-])(?:(?:[\w-]++|"[^"\n]{{,200}}+"|'[^'\n]{{,200}}+')[ \t]*+\.[ \t]*+)"""
    rf"{{{_MOST_KEY_PARTS}}}"
)
_PLACE = re.compile(r"(.*) \(at (?:line (\d+), column \d+|end of document)\)", re.S)
# By what the parser's complaint and the line hold. The line is never shown: it may hold a key.
_HINTS = (
    (r"overwrite|twice", "It is set twice. Keep one."),
    (r"\n.*[“”„‘’]", "Use straight quotes."),
    (r"\n.*[\xa0\u2000-\u200b\u3000\ufeff]", "It holds an unusual space. Type it again."),
    (r'\n.*".*\\', "Put text that holds a backslash in 'single quotes'."),
    (r"\n.*=\s*(?i:true|false|yes|no|on|off)\s*$", "Write true or false."),
    (r"\n.*=\s*\$?\d[\d,. ]*$", "Write a number as 1000 or 0.5."),
    (r"\n[^=]*:", "Write name = value."),
    (r"Invalid value", 'Put text in "quotes".'),
)


class TomlFile:
    def __init__(self, path: Path, data: bytes, warn: Callable[[str], None] = lambda _: None):
        self.path = path
        self._text = text_in(data, str(path), warn)
        try:
            if _LONG_KEY.search(self._text):
                raise RecursionError
            self.values: dict[str, Any] = tomllib.loads(self._text)
        except RecursionError:
            raise UsageError(f"{path} is nested too deep.") from None
        except ValueError as error:
            raise self._not_toml(str(error)) from None

    def error(self, keys: tuple[str, ...], problem: str) -> UsageError:
        """About the value at `keys`, such as ("settings", "model")."""
        return UsageError(f"{self.place_of(keys)}: {problem}")

    def place_of(self, keys: tuple[str, ...]) -> str:
        return f"{self.path}, line {line}" if (line := self._line_of(keys)) else str(self.path)

    def _line_of(self, keys: tuple[str, ...]) -> int | None:
        """The last line that names the key, and above which the file does not yet hold it."""
        name, line = re.escape(keys[-1]), None
        naming = re.compile(rf"""^[ \t\[]*(?:[^\n=#]*\.)?[ "']*{name}[ \t"']*[=.\]]""", re.M)
        for found in islice(naming.finditer(self._text), _MOST_TRIES):
            above = self._text[: found.start()]
            with suppress(ValueError):  # Inside a long string.
                if _holds(tomllib.loads(above), keys):
                    break
                line = above.count("\n") + 1
        return line or (self._line_of(keys[:-1]) if keys[1:] else None)

    def _not_toml(self, said: str) -> UsageError:
        lines, found = self._text.rstrip("\n").split("\n"), _PLACE.fullmatch(said)
        if not found:
            return UsageError(f"{self.path} is not TOML: {said.partition(':')[0]}.")
        number = min(int(found[2] or len(lines)), len(lines))
        case = f"{found[1]}\n{lines[number - 1][:300]}"
        hint = next((f" {hint}" for sign, hint in _HINTS if re.search(sign, case)), "")
        return UsageError(f"{self.path}, line {number}: this is not TOML ({found[1]}).{hint}")


def _holds(table: object, keys: tuple[str, ...]) -> bool:
    if not keys:
        return True
    return isinstance(table, Mapping) and keys[0] in table and _holds(table[keys[0]], keys[1:])
