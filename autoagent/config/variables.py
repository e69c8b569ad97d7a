"""The environment variables that are settings. `.env.example` explains each."""

from autoagent.commands.social import X_KEYS
from autoagent.core.settings import SETTINGS
from autoagent.models.endpoint import ANTHROPIC_HEADERS, PROVIDERS

# Each under all its spellings, the preferred one first. Those with a flag come from `Settings`.
VARIABLES: tuple[tuple[str, ...], ...] = (
    ("OPENAI_API_KEY",),
    *((name,) for p in PROVIDERS for name in (*p.keys, p.url_variable) if name),
    (ANTHROPIC_HEADERS,),
    *(setting.variables for setting in SETTINGS.values() if setting.variables),
    ("AUTOAGENT_HOME",),
    ("AUTOAGENT_SANDBOX",),
    ("SEARXNG_URL",),
    ("BRAVE_API_KEY",),
    ("AUTOAGENT_IMAGE_MODEL",),
    ("AUTOAGENT_SPEECH_MODEL",),
    ("AUTOAGENT_TRANSCRIPTION_MODEL",),
    ("AUTOAGENT_VOICE",),
    *X_KEYS,
    ("X_API_URL",),
    ("AUTOAGENT_STALL_SECONDS",),
    ("AUTOAGENT_RETRY_SECONDS",),
    ("AUTOAGENT_MCP_START_SECONDS",),
    ("AUTOAGENT_MCP_CALL_SECONDS",),
)
NAMES = frozenset(name for spellings in VARIABLES for name in spellings)
