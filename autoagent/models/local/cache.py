"""The models that `--model local` stands for, and where they are kept."""

from pathlib import Path
from typing import NamedTuple

from autoagent.core.home import Home


class Model(NamedTuple):
    name: str
    repository: str
    file: str
    weights: tuple[str, ...] = ()
    """The checkpoint's files, if `file` is made here from them."""
    template_file: bool = False
    """The chat template has a file of its own."""
    memory: int = 0
    """The bytes of memory that a machine needs to convert it and run it with ease."""


# All are under Apache 2.0, and need no account.
# None thinks before it answers, which on a CPU would take minutes a step.
PREFERRED = Model(
    "Qwen3-4B-Instruct-2507",
    "unsloth/Qwen3-4B-Instruct-2507-GGUF",
    "Qwen3-4B-Instruct-2507-Q4_K_M.gguf",
)
# A `v1` is the version of the recipe that makes the file: raise it when the output changes.
FALLBACK = Model(
    "SmolLM3-3B",
    "HuggingFaceTB/SmolLM3-3B",
    "SmolLM3-3B-Q4_0.v1.gguf",
    ("model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"),
    template_file=True,
    memory=6_000_000_000,
)
SMALLEST = Model(
    "SmolLM2-1.7B-Instruct",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "SmolLM2-1.7B-Instruct-Q4_0.v1.gguf",
    ("model.safetensors",),
)


def cached_model(home: Home) -> Path | None:
    """The best default model on disk. A file gets its name only once it is whole."""
    paths = (home.folder("models") / model.file for model in (PREFERRED, FALLBACK, SMALLEST))
    return next((path for path in paths if path.is_file()), None)
