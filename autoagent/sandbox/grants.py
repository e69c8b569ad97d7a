"""What the user's flags give to code: folders, variables and hosts."""

import os
import re
from pathlib import Path

from autoagent.core.environment import Environment
from autoagent.core.errors import UsageError
from autoagent.core.settings import Option, Settings
from autoagent.sandbox.registries import CERTIFICATE_VARIABLES, Registries
from autoagent.web.domains import REGISTRIES, parse_domain

_PASSED_VARIABLES = ("TZ", "JAVA_HOME", "GOROOT", "LD_LIBRARY_PATH")
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")
_VARIABLE_NAME = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)


class Grants:
    """Raises `UsageError` for a flag whose value cannot be used."""

    def __init__(self, settings: Settings, environment: Environment) -> None:
        shell = environment.shell
        self.user_home = Path(shell.get("HOME") or os.path.expanduser("~"))
        self.reads = [_absolute(path) for path in settings.allow_read]
        # One inside the workspace is writable anyway, and only lifts the guard on git's hooks.
        root, writes = Path(settings.workspace).resolve(), map(_absolute, settings.allow_write)
        self.writes = [path for path in writes if root not in path.resolve().parents]
        for name, folders in (("allow_write", self.writes), ("skills", settings.skills)):
            for folder in (f for f in folders if not os.path.isdir(f)):
                raise UsageError(Option(name), f" takes a folder that exists, not {folder}.")
        self.network = settings.allow_network
        self.domains = [parse_domain(e) for e in settings.allow_domains if e != REGISTRIES]
        self.chosen_variables = dict(_variable(entry, environment) for entry in settings.env)
        environment.secrets.learn(self.chosen_variables)

        names = list(_PASSED_VARIABLES)
        if self.network:
            names += [*_PROXY_VARIABLES, *map(str.upper, _PROXY_VARIABLES)]
        self.needed = [_absolute(folder) for folder in settings.skills]
        """What code must read for the rest to work."""
        if self.network or settings.allow_domains:
            names += CERTIFICATE_VARIABLES
            self.needed += [Path(shell[name]) for name in CERTIFICATE_VARIABLES if shell.get(name)]
        # A value with "@" is a proxy's address with a password in it.
        self.variables = {name: shell[name] for name in names if "@" not in shell.get(name, "@")}
        self.registries = None
        if REGISTRIES in settings.allow_domains:
            self.registries = Registries(shell, self.user_home)
            self.domains += self.registries.domains
            self.variables |= self.registries.variables
            self.needed += self.registries.readable


def _absolute(path: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))


def _variable(entry: str, environment: Environment) -> tuple[str, str]:
    name, has_value, value = entry.partition("=")
    if not _VARIABLE_NAME.fullmatch(name) or "\0" in value:
        shown = environment.redact(name)
        raise UsageError(Option("env"), f' takes NAME or NAME=VALUE, and "{shown}" is no name.')
    if has_value:
        return name, value
    if name not in environment.shell and name not in environment.dotenv:
        raise UsageError(
            Option("env", name),
            f": {name} is not set in your shell or .env. Set it, or give a value.",
        )
    return name, environment.get(name) or ""
