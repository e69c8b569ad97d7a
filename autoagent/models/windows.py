"""Asking a server for the window that a model is loaded with, which may be far below its own."""

from collections.abc import Callable, Iterator
from typing import Any

from autoagent.models.providers.stream import count, mapping, mappings

Fetch = Callable[[str], dict[str, Any]]
"""The JSON at a path, from the server's root unless it starts with `./`; empty if there is none."""


def listed_window(row: dict[str, Any]) -> int | None:
    """From a row of `/models`: vLLM, OpenRouter, Groq and llama.cpp each have their own field."""
    names = ("max_model_len", "context_length", "context_window")
    return next(filter(None, (count(row, n) for n in names)), count(row, "meta", "n_ctx")) or None


def loaded_window(model: str, fetch: Fetch, load: Callable[[], None]) -> int | None:
    """`load` has Ollama load the model, as it knows the window only then."""
    return next(filter(None, _windows(model, fetch, load)), None)


def _windows(model: str, fetch: Fetch, load: Callable[[], None]) -> Iterator[int | None]:
    rows = mappings(fetch("./models").get("data"))
    # llama.cpp serves its one model under any name.
    is_llama_cpp = len(rows) == 1 and "meta" in rows[0]
    yield from (listed_window(row) for row in rows if is_llama_cpp or row.get("id") == model)
    if "models" in (running := fetch("/api/ps")):
        yield _in_ollama(model, running)
        load()
        yield _in_ollama(model, fetch("/api/ps"))
        return
    yield count(fetch("/props"), "default_generation_settings", "n_ctx")
    for row in mappings(fetch("/api/v0/models").get("data")):  # LM Studio, before 0.4 and since.
        yield count(row, "loaded_context_length") if row.get("id") == model else None
    for row in mappings(fetch("/api/v1/models").get("models")):
        for instance in mappings(row.get("loaded_instances")):
            if model in (row.get("key"), instance.get("id")):
                yield count(mapping(instance.get("config")), "context_length")


def _in_ollama(model: str, running: dict[str, Any]) -> int | None:
    names = (model.lower(), f"{model.lower()}:latest")
    rows = mappings(running.get("models"))
    own = (r for r in rows if str(r.get("name") or r.get("model")).lower() in names)
    return next((count(row, "context_length") for row in own), None)
