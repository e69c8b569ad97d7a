"""Which model to ask, and where: from the flags, then the environment, then `.env`."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from autoagent.core.environment import PLACEHOLDER, Environment
from autoagent.core.errors import UsageError
from autoagent.core.settings import SETTINGS, Option, Settings

OPENAI_URL = "https://api.openai.com/v1"
DEFAULT_MODEL = "gpt-6.1-terra"
EMBEDDED = "local"


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    api_key: str | None = field(default=None, repr=False)
    key_source: str | None = None

    @property
    def is_openai(self) -> bool:
        return urlsplit(self.base_url).hostname == urlsplit(OPENAI_URL).hostname


def is_embedded(model: str) -> bool:
    return model == EMBEDDED or (model.lower().endswith(".gguf"))


def find_endpoint(settings: Settings, environment: Environment) -> Endpoint | None:
    """The server that the user has set up, if any."""
    key = (environment.get("OPENAI_API_KEY") or "").strip()
    source = environment.source("OPENAI_API_KEY")
    if PLACEHOLDER.fullmatch(key):
        key = ""
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"The key in {source} holds characters that no key has. Paste it again.")
    url = environment.setting(settings, "base_url")
    if not url:
        return Endpoint(OPENAI_URL, key, source) if key else None
    if not _is_http(url):
        variable = not settings.base_url and environment.source(*SETTINGS["base_url"].variables)
        raise UsageError(
            f'"{url}" in ',
            variable or Option("base_url"),
            " is not an http(s) address. Ollama's, for one, is http://localhost:11434/v1.",
        )
    if settings.base_url and urlsplit(url).password:
        raise UsageError(
            "The run's record would keep the password in ",
            Option("base_url"),
            ". Set OPENAI_BASE_URL instead.",
        )
    return Endpoint(url.rstrip("/").removesuffix("/chat/completions"), key or None, source)


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
