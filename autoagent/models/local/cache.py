"""The models that `--model local` stands for, and where they are kept."""

from pathlib import Path
from typing import NamedTuple

from autoagent.core.home import Home


class Model(NamedTuple):
    name: str
    repository: str
    file: str


# Both are under Apache 2.0, need no account, and answer without a thinking phase.
PREFERRED = Model(
    "Qwen3-4B-Instruct-2507",
    "unsloth/Qwen3-4B-Instruct-2507-GGUF",
    "Qwen3-4B-Instruct-2507-Q4_K_M.gguf",
)
# The file is made here. Its `v1` is the recipe's version: raise it when the output changes.
FALLBACK = Model(
    "SmolLM2-1.7B-Instruct",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "SmolLM2-1.7B-Instruct-Q4_0.v1.gguf",
)


def cached_model(home: Home) -> Path | None:
    """The best default model on disk. A file gets its name only once it is whole."""
    paths = (home.folder("models") / model.file for model in (PREFERRED, FALLBACK))
    return next((path for path in paths if path.is_file()), None)
