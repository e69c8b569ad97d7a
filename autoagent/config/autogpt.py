"""What to tell someone whose `.env` was written for AutoGPT."""

import re

from autoagent.core.environment import Environment
from autoagent.core.errors import UsageError
from autoagent.core.settings import SETTINGS, Option, Settings
from autoagent.models.endpoint import DEFAULT_MODEL, find_endpoint

_RETIRED = re.compile(r"gpt-3\.5.*|gpt-4(-.*)?")
# Ignoring these unsaid would mislead: the values that matter, and what does the job here.
_WITHOUT_EFFECT = {
    "TEMPERATURE": (r".*", "use --temperature"),
    "EXECUTE_LOCAL_COMMANDS": (r"false", "use --deny execute_shell"),
    "SHELL_ALLOWLIST": (r".*", "use --deny execute"),
    "SHELL_DENYLIST": (r".*", "use --deny execute"),
    "DISABLED_COMMANDS": (r".*", "use --deny"),
    "DISABLED_COMMAND_CATEGORIES": (r".*", "use --deny"),
    "RESTRICT_TO_WORKSPACE": (r"false", "use -w, -f or --allow-read"),
    "AI_SETTINGS_FILE": (r".*", "use -C"),
    "ALLOWLISTED_PLUGINS": (r".*", "use --plugin"),
    "MEMORY_BACKEND": (r"(?!local$|json_file$).*", "memory is built in, or use --memory"),
}


def advice(settings: Settings, environment: Environment) -> list[str]:
    """Raises `UsageError` where going on would send a key to the wrong company."""
    notes = []
    if ignored := [
        f"{name} ({instead})"
        for name, (matters, instead) in _WITHOUT_EFFECT.items()
        if (value := environment.dotenv.get(name)) and re.fullmatch(matters, value, re.I)
    ]:
        notes.append(f"AutoGPT's settings in .env that have no effect here: {'; '.join(ignored)}.")
    endpoint = find_endpoint(settings, environment, environment.setting(settings, "model"))
    if not (endpoint and endpoint.is_openai):
        return notes
    if environment.dotenv.get("USE_AZURE", "").lower() == "true":
        raise UsageError(
            "USE_AZURE in .env is not supported, and the key would go to OpenAI. Set "
            "AZURE_OPENAI_API_KEY and AZURE_OPENAI_ENDPOINT and name the model azure/DEPLOYMENT, "
            "or set OPENAI_BASE_URL to the resource's /openai/v1 address, or delete that line."
        )
    for name, default in (("model", DEFAULT_MODEL), ("fast_model", "the main model")):
        chosen, names = getattr(settings, name), SETTINGS[name].variables
        model = environment.get(*names)
        if model and chosen in (None, model) and _RETIRED.fullmatch(model):
            notes.append(
                f"{environment.source(*names)} names {model}, which OpenAI has retired. "
                f"Remove that setting to use {default}, or pass {Option(name)}."
            )
    return notes
