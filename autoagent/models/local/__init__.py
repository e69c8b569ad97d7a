"""The embedded model: llama.cpp's server in a child process, so that a run needs no account."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from autoagent.core.errors import UsageError
from autoagent.core.home import Home
from autoagent.core.prompts import prompt_data
from autoagent.core.settings import Option
from autoagent.models.local.cache import cached_model
from autoagent.models.local.header import read_header
from autoagent.models.local.server import LocalServer

__all__ = ["LocalServer", "cached_model", "local_file", "start_local"]

# The engine reserves memory for the whole window: 70 to 200 KB a token for the default models.
DEFAULT_CONTEXT_TOKENS = 8192


def local_file(
    model: str, home: Home, notify: Callable[[str], None], progress: Callable[[str, int, int], None]
) -> Path:
    """`model` is a GGUF file, or "local" for the default, which is fetched on first use.

    `notify` gets sentences for the user, and `progress` a label, bytes done and bytes in all.
    """
    if find_spec("xllamacpp") is None:
        raise UsageError(
            "The embedded model needs xllamacpp, which is not installed and may have no wheel "
            "for this platform. Install it, or use a server such as Ollama with ",
            Option("base_url"),
        )
    if model == "local":
        notify(
            "The embedded model is small, and suits only small jobs such as one short file or "
            "script. For more, set OPENAI_API_KEY or give --base-url."
        )
    path = cached_model(home) if model == "local" else Path(model).expanduser()
    if path is None:
        from autoagent.models.local.fetch import fetch_default

        path = fetch_default(home, notify, progress)
    return path


def start_local(
    model: str,
    home: Home,
    context_tokens: int | None,
    notify: Callable[[str], None],
    progress: Callable[[str, int, int], None],
    *,
    tools: bool = False,
) -> LocalServer:
    """Serve what `local_file` gives."""
    path = local_file(model, home, notify, progress)
    header = read_header(path)
    window = min(context_tokens or DEFAULT_CONTEXT_TOKENS, header.context_tokens)
    if context_tokens and window < context_tokens:
        notify(f"{header.name} holds at most {window:,} tokens, so that is the window.")
    is_smollm2 = header.name.lower().startswith("smollm2")
    template = prompt_data("chat_templates")["smollm2_tools"] if tools and is_smollm2 else ""
    server = LocalServer(path, header.name, window, home, template)
    if tools and not server.takes_tools():
        server.close()
        raise UsageError(
            f"The chat template of {header.name} has no place for tools. Use ",
            Option("format", "json"),
        )
    return server
