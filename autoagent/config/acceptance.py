"""Showing what the current folder's files of settings would allow, and accepting them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from autoagent.config.dotenv_file import parse_dotenv
from autoagent.config.dotenv_rules import is_setting, needs_trust
from autoagent.config.sources import dotenv_path, read_bytes, text_in, trust_store
from autoagent.core.environment import Environment
from autoagent.core.secrets import REDACTED, SECRET_NAME

_URL_SECRETS = re.compile(r"(?<=://)[^/\s]+(?=@)|(?<=\?)\S+")
# Many of Apprise's addresses have a token where the host would be.
_NOTIFY = re.compile(r"([\w+]+://)(?:\S*@)?((?:[\w-]+\.[\w.-]+|localhost)(?::\d+)?(?=/|$))?")


@dataclass(frozen=True)
class Grant:
    """One thing that a file allows once it is accepted."""

    name: str
    value: str
    """Without its secrets."""
    takes: tuple[str, ...] = ()
    """The shell's variables that go into it."""


@dataclass(frozen=True)
class SettingsFile:
    path: Path
    data: bytes
    """As it was shown. This is what is accepted, whatever the file holds by then."""
    grants: tuple[Grant, ...]

    def accept(self) -> None:
        trust_store().accept(self.path, self.data)


def settings_files(shell: Environment, warn: Callable[[str], None]) -> Iterator[SettingsFile]:
    if path := dotenv_path():
        data = read_bytes(path, "the settings file")
        text = text_in(data, f"the settings file {path}", warn)
        yield SettingsFile(path, data, tuple(_dotenv_grants(text, shell)))


def _dotenv_grants(text: str, shell: Environment) -> Iterator[Grant]:
    file = parse_dotenv(text, shell)
    shell.secrets.learn({n: v for n, v in file.values.items() if n != "AUTOAGENT_NOTIFY"})
    for name, written in file.written.items():
        value, takes = file.values.get(name, written), file.borrowed.get(name, ())
        # A variable that is not set today may be set tomorrow, so show where it would go.
        if takes or needs_trust(name, value) or ("${" in written and is_setting(name)):
            yield Grant(name, shell.redact(_shown(name, written)), takes)


def _shown(name: str, written: str) -> str:
    if name == "AUTOAGENT_NOTIFY":
        found = (_NOTIFY.match(address) for address in written.split())
        shown = " ".join(f"{m[1]}{m[2] or ''}/{REDACTED}" if m else REDACTED for m in found)
    else:
        shown = REDACTED if SECRET_NAME.search(name) else _URL_SECRETS.sub(REDACTED, written)
    hidden = [variable for variable in re.findall(r"\$\{\w+", written) if variable not in shown]
    return shown + "".join(f" with {variable}}}" for variable in hidden)
