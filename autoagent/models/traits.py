"""What a model's name tells of it."""

import re

from autoagent.core.settings import Settings

# For names that state no size. Ollama's plain `llama3.2` is the 3B; "E4B" is an effective size.
_SMALL_FAMILIES = re.compile(
    r"smollm|tinyllama|phi-?[34](\.5)?[-:]mini|gemma-?3n|llama-?3\.2(:latest)?$|gemma.*\be[24]b\b",
    re.I,
)
_PARAMETERS = re.compile(r"(?<![a-z0-9.])(\d+(?:[._]\d+)?)([bm])(?![a-z0-9])", re.I)
SMALL_BILLIONS = 4.5
_SEEING = re.compile(r"gpt-(?!oss)|claude|gemini|gemma-?[34]|llava|pixtral|vision|[-.\d]vl\b", re.I)


def is_small(model: str) -> bool:
    """Whether the name shows a model that needs the `small` profile."""
    sizes = [
        float(number.replace("_", ".")) / (1000 if unit in "mM" else 1)
        for number, unit in _PARAMETERS.findall(model)
        # "1M" in a name is a context length.
        if unit in "bB" or float(number.replace("_", ".")) >= 50
    ]
    return max(sizes) <= SMALL_BILLIONS if sizes else bool(_SMALL_FAMILIES.search(model))


def is_guided(model: str, settings: Settings) -> bool:
    """Whether the `small` profile is in force, which the `code` format needs."""
    if settings.format == "code":
        return True
    return settings.profile == "small" if settings.profile else is_small(model)


def guards_its_reasoning(model: str) -> bool:
    """Claude takes a field named `reasoning` for an attempt on its thinking, and may refuse."""
    return "claude" in model.lower()


def speaks_in_chat(model: str) -> bool:
    """Whether it gives speech through Chat Completions, and not through the speech endpoint."""
    return "gpt-audio" in model.lower()


def sees_images(model: str) -> bool:
    return bool(_SEEING.search(model))
