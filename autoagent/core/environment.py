"""Environment variables and `.env`: their values, where each came from, and which are secret."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from autoagent.core.errors import UsageError
from autoagent.core.services import Service
from autoagent.core.settings import SETTINGS, Settings

# Of a variable, a header or a flag. AUTH_URL and PATH are not secrets.
SECRET_NAME = re.compile(
    r"(?:keys?|token|secret|password|passwd|pass|credentials?|cookies?|(?<![a-z])pat)"
    r"(?:[\W_]|$|(?-i:(?<=[a-z])[A-Z]))|auth(?:orization|entication)?(?:[-_]?header)?$",
    re.I,
)
KEY_SHAPES = re.compile(
    r"\b(?:sk-|gh[pousr]_|github_pat_|hf_|xox[abp]-|AKIA|AIza)"
    r"(?=[\w-]{,200}\d|[A-Za-z]{16})[\w-]{16,}"
    r"|-----BEGIN [A-Z ]{,20}PRIVATE KEY-----(?:[\w+/=\s:,\\]|-(?!----))*"
    r"(?:-----END [A-Z ]{,20}PRIVATE KEY-----)?",
    re.ASCII,
)
# What AutoGPT's template, and many others, leave for the user to fill in.
PLACEHOLDER = re.compile(r"your[-_ ](?:[a-z_ -]*\d?|.*key.*)|<[^<>]*>", re.I)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
# Shorter values, and plain words such as the dummy key "ollama", would blank ordinary text.
_SHORTEST_SECRET = 8
_PLAIN = re.compile(r"[a-z]{,15}|[A-Z]{,15}")
REDACTED = "[secret]"


class Environment(Service):
    def __init__(
        self,
        shell: Mapping[str, str],
        dotenv: Mapping[str, str] | None = None,
        dotenv_path: Path | None = None,
    ) -> None:
        self.shell = dict(shell)
        self.dotenv = dict(dotenv or {})
        self.dotenv_path = dotenv_path
        self._secrets: list[str] = []
        self.learn_secrets(self.shell)
        self.learn_secrets(self.dotenv)

    def get(self, *names: str) -> str | None:
        """The first of these spellings that is set. The shell beats `.env`; empty is unset."""
        return next((s[n] for s in (self.shell, self.dotenv) for n in names if s.get(n)), None)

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

    def learn_secrets(self, values: Mapping[str, str]) -> None:
        """Have `redact` hide those of the values that look like keys or passwords."""
        found = [
            value.strip()
            for name, value in values.items()
            if (SECRET_NAME.search(name) and not _is_path(value))
            or KEY_SHAPES.fullmatch(value.strip())
        ]
        found += [password for v in values.values() for password in _URL_PASSWORD.findall(v)]
        secrets = {s for s in found if len(s) >= _SHORTEST_SECRET and not _PLAIN.fullmatch(s)}
        self._secrets = sorted({*self._secrets, *secrets}, key=len, reverse=True)

    @property
    def secrets(self) -> tuple[str, ...]:
        return tuple(self._secrets)

    def redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        return text


def _is_path(value: str) -> bool:
    """As in `SSH_KEY_FILE`. A key in base64 may start with a slash too."""
    return value.startswith("~/") or (
        value.startswith("/") and os.path.isdir("/" + (value.split("/")[1] or "-"))
    )
