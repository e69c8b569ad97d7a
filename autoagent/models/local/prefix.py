"""The engine's state after the fixed start of the prompt, kept from one run to the next.

The state holds its own tokens, and the engine reuses only those that match the next prompt,
so a stale file costs time but never changes a reply's meaning.
"""

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import httpx

# One file is kept, of 70 to 200 KB a token for the default models.
MAX_PREFIX_TOKENS = 2560
# Reading this many tokens again is as quick as writing the file again.
_FEW_TOKENS = 8


def prime(
    address: str, key: str, model: Path, folder: Path, messages: Sequence[Mapping[str, str]]
) -> None:
    engine = httpx.Client(
        base_url=address, headers={"Authorization": f"Bearer {key}"}, timeout=None, trust_env=False
    )
    # This only saves time. If the engine is in trouble, the run's own request will say so.
    with engine, suppress(httpx.HTTPError, OSError):
        saved = folder / _file_name(model)
        if saved.exists():
            engine.post("/slots/0?action=restore", json={"filename": saved.name})
        request = {"messages": [dict(message) for message in messages], "max_tokens": 1}
        usage = engine.post("/v1/chat/completions", json=request).raise_for_status().json()["usage"]
        tokens, cached = usage["prompt_tokens"], usage["prompt_tokens_details"]["cached_tokens"]
        if cached + _FEW_TOKENS < tokens <= MAX_PREFIX_TOKENS:
            for old in folder.iterdir():
                old.unlink()
            part = folder / f"{os.getpid()}.part"
            engine.post("/slots/0?action=save", json={"filename": part.name}).raise_for_status()
            part.replace(saved)


def _file_name(model: Path) -> str:
    """The engine would accept the state of any model of the same shape."""
    stat = model.stat()
    identity = os.fsencode(f"{model.resolve()} {stat.st_size} {stat.st_mtime_ns}")
    return f"{hashlib.sha256(identity).hexdigest()[:16]}.v1.state"
