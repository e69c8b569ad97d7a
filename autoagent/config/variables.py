"""The environment variables that are settings. `.env.example` explains each."""

from autoagent.commands.social import X_KEYS
from autoagent.models.endpoint import FAST_MODEL_VARIABLES, MODEL_VARIABLES, URL_VARIABLES

# Each setting under all its spellings, the preferred one first.
SETTINGS: tuple[tuple[str, ...], ...] = (
    ("OPENAI_API_KEY",),
    URL_VARIABLES,
    MODEL_VARIABLES,
    FAST_MODEL_VARIABLES,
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
NAMES = frozenset(name for spellings in SETTINGS for name in spellings)
