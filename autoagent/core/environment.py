"""Environment variables and `.env`: their values, where each came from, and which are secret."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from autoagent.core.errors import UsageError
from autoagent.core.secrets import Secrets
from autoagent.core.services import Service
from autoagent.core.settings import SETTINGS, Settings

# What AutoGPT's template, and many others, leave for the user to fill in.
PLACEHOLDER = re.compile(r"your[-_ ](?:[a-z_ -]*\d?|.*key.*)|<[^<>]*>", re.I)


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
        self.secrets = Secrets()
        self.secrets.learn(self.shell)
        self.secrets.learn(self.dotenv)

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

    def redact(self, text: str) -> str:
        return self.secrets.mask(text)
