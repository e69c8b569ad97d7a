"""Environment variables and `.env`: their values, where each came from, and which are secret."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autoagent.core.errors import UsageError
from autoagent.core.secrets import SECRET_NAME, Secrets
from autoagent.core.services import Service
from autoagent.core.settings import SETTINGS, Settings

# What AutoGPT's template, and many others, leave for the user to fill in.
PLACEHOLDER = re.compile(r"your[-_ ](?:[a-z_ -]*\d?|.*key.*)|<[^<>]*>", re.I)
TRUST_CURE = "If you trust that file, run `autoagent trust` in its folder."
# A secret can have any name, so these list what is known to be none.
_PLAIN_NAME = re.compile(
    r"HOME|USER|LOGNAME|PWD|TMPDIR|XDG_\w+|(\w+_)?(HOST|HOSTNAME|IP|PORT|MODEL|LLM|DIR)"
)
_PLAIN_VALUE = re.compile(r"https?://[\w.-]+(:\d+)?(/v1)?/?")


@dataclass(frozen=True)
class Distrust:
    """The limits on a `.env` that the user has not accepted."""

    why_foreign: str | None = None
    """Set if it may be a repository's, as in "git tracks it"."""
    withheld: frozenset[str] = frozenset()
    """Its variables that do not count."""
    borrowed: frozenset[str] = frozenset()
    """Those that may hold one of the shell's secrets."""
    servers: tuple[str, ...] = ()
    """The withheld ones that name a server which the user may have meant."""


def names_servers(variables: list[str]) -> str:
    """Why a `.env` needs trust, to follow its path."""
    return f"names a server for your data, in {', '.join(variables)}"


class Environment(Service):
    def __init__(
        self,
        shell: Mapping[str, str],
        dotenv: Mapping[str, str] | None = None,
        dotenv_path: Path | None = None,
        distrust: Distrust | None = None,
    ) -> None:
        self.shell = dict(shell)
        self.distrust = distrust
        self.withheld = distrust.withheld if distrust else frozenset()
        self.dotenv = {n: value for n, value in (dotenv or {}).items() if n not in self.withheld}
        self.dotenv_path = dotenv_path
        self.secrets = Secrets()
        self.secrets.learn(self.shell)
        self.secrets.learn(dotenv or {})

    def get(self, *names: str) -> str | None:
        """The first of these spellings that is set. The shell beats `.env`; empty is unset."""
        return next((s[n] for s in (self.shell, self.dotenv) for n in names if s.get(n)), None)

    def is_plain(self, name: str) -> bool:
        """Whether a variable is known to hold no secret."""
        value = self.get(name) or ""
        is_known = _PLAIN_NAME.fullmatch(name) or _PLAIN_VALUE.fullmatch(value)
        return bool(is_known) and self.redact(value) == value

    def is_untrusted(self, *names: str) -> bool:
        """Whether `get` takes this from a `.env` that the user has not accepted."""
        in_shell = any(self.shell.get(name) for name in names)
        return bool(self.distrust and not in_shell and self.get(*names))

    def unconfirmed_servers(self, given: Mapping[str, Any]) -> list[str]:
        """The variables that a run with these options would use, if `.env` were trusted."""
        beaten = {
            variable
            for name, setting in SETTINGS.items()
            if given.get(name) or self.get(*setting.variables)
            for variable in setting.variables
        }
        servers = self.distrust.servers if self.distrust else ()
        return [name for name in servers if name not in beaten and not self.get(name)]

    def refuse_unknown_servers(self, given: Mapping[str, Any]) -> None:
        """Going on without the server that `.env` names would send the user's data elsewhere."""
        if names := self.unconfirmed_servers(given):
            raise UsageError(f"{self.dotenv_path} {names_servers(names)}. {TRUST_CURE}")

    def in_file(self, *names: str) -> str | None:
        """The value in `.env`, unless an untrusted file took it from the shell."""
        borrowed = self.distrust.borrowed if self.distrust else ()
        return next((self.dotenv[n] for n in names if n in self.dotenv and n not in borrowed), None)

    def key_for(self, address: str, *names: str) -> str | None:
        """A key that may go to the server which the variable `address` names."""
        return self.in_file(*names) if self.is_untrusted(address) else self.get(*names)

    def why_not_together(self, names: Iterable[str]) -> str | None:
        """For the variables that describe one server or program, such as an MCP server."""
        names = list(names)
        if held := [name for name in names if name in self.withheld and not self.get(name)]:
            return f"{held[0]} in .env is ignored. {TRUST_CURE}"
        # Any of them but a key may be an address or a program.
        places = [
            name for name in names if self.is_untrusted(name) and not SECRET_NAME.search(name)
        ]
        if not (places and self.distrust):
            return None
        if why := self.distrust.why_foreign:
            return f"it takes {places[0]} from .env, and {why}. {TRUST_CURE}"
        for name in names:
            if self.get(name) not in (None, self.in_file(name)) and not self.is_plain(name):
                return f"it takes {places[0]} from .env and {name} from your shell. {TRUST_CURE}"
        return None

    def setting(self, settings: Settings, name: str) -> Any:
        """A setting's value: the one that was given, else its variable's."""
        return getattr(settings, name) or self.get(*SETTINGS[name].variables)

    def origin(self, *names: str) -> tuple[str, str] | None:
        """The variable that `get` takes, and where it is set."""
        for name in names:
            if value := self.shell.get(name):
                differs = self.dotenv.get(name) not in (None, "", value)
                return name, f"from your shell{'; .env holds a different one' * differs}"
        return next(((name, "from .env") for name in names if self.dotenv.get(name)), None)

    def source(self, *names: str) -> str | None:
        """The `origin` in words, such as "OPENAI_API_KEY (from your shell)"."""
        origin = self.origin(*names)
        return origin and f"{origin[0]} ({origin[1]})"

    def seconds(self, name: str, default: float) -> float:
        value = self.get(name)
        if value and not (re.fullmatch(r"\d*\.?\d+", value) and float(value)):
            raise UsageError(f'{self.source(name)} must be a number above 0, not "{value}".')
        return float(value or default)

    def redact(self, text: str) -> str:
        return self.secrets.mask(text)
