"""Starting and stopping the engine's process."""

import json
import os
import re
import secrets
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from autoagent.core.errors import AutoagentError
from autoagent.core.home import Home
from autoagent.core.settings import Option
from autoagent.core.text import one_line

# What Python and the CPU or GPU runtimes need. No key, and nothing that configures the server.
_INHERITED = (
    *("PATH", "HOME", "TMPDIR", "SYSTEMROOT", "APPDATA", "LANG", "LC_ALL", "LC_CTYPE"),
    *("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"),
    *("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GGML_VK_VISIBLE_DEVICES"),
)


class LocalServer:
    """A loaded model behind an OpenAI-compatible API on loopback, for the holder of `api_key`."""

    def __init__(
        self, model: Path, name: str, context_tokens: int, home: Home, template: str = ""
    ) -> None:
        """A `template` replaces the model's own chat template."""
        self.name = name
        self.context_tokens = context_tokens
        self.api_key = secrets.token_urlsafe(32)
        self._model = model
        self._prefixes = home.folder("models", "prefixes")
        settings = {
            "model": str(model.absolute()),
            "name": name,
            "key": self.api_key,
            "context_tokens": context_tokens,
            "prefixes": str(self._prefixes),
            "template": template,
        }
        with tempfile.TemporaryFile() as log:
            self._process = subprocess.Popen(
                # -P keeps this package's file names from hiding modules.
                [sys.executable, "-P", str(Path(__file__).with_name("child.py"))],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env={name: os.environ[name] for name in _INHERITED if name in os.environ},
                # Out of reach of the terminal's Ctrl-C: the run decides when the engine stops.
                start_new_session=True,
            )
            try:
                self._address = self._handshake(settings)
                if not self._address:
                    code = self._process.wait()
                    log.seek(0)
                    raise _failure(model, code, log.read().decode(errors="replace"))
            except BaseException:
                self.close()
                raise
        self.base_url = f"{self._address}/v1"

    def prime(self, messages: Sequence[Mapping[str, str]]) -> None:
        """Have the engine read the messages that every run starts with, or recall having done so.

        Call it before the first request. They are kept on disk, so leave the goal out.
        """
        from autoagent.models.local.prefix import prime

        prime(self._address, self.api_key, self._model, self._prefixes, messages)

    def takes_tools(self) -> bool:
        """The engine drops them in silence if the chat template has no place for them."""
        import httpx

        key = {"Authorization": f"Bearer {self.api_key}"}
        about = httpx.get(f"{self._address}/props", headers=key, timeout=None, trust_env=False)
        return "tools" in about.json().get("chat_template", "")

    def close(self) -> None:
        # The engine holds nothing to save, and would finish a long prompt before a gentler end.
        self._process.kill()
        with suppress(OSError):
            self._process.__exit__(None, None, None)

    def _handshake(self, settings: dict[str, object]) -> str:
        """The engine's address, or nothing if it died. The pipe keeps the key out of `ps`."""
        assert self._process.stdin
        assert self._process.stdout
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps(settings).encode() + b"\n")
            self._process.stdin.flush()
        return self._process.stdout.readline().decode().strip()


def _failure(model: Path, code: int, log: str) -> AutoagentError:
    if code == -signal.SIGILL:
        return AutoagentError(
            "This processor lacks instructions that the embedded engine needs (AVX2 on x86). "
            "Use a server such as Ollama with ",
            Option("base_url"),
        )
    if code == -9 or re.search("failed to allocate|bad_alloc|MemoryError", log):
        return AutoagentError(
            f"The embedded engine seems to have run out of memory while loading {model}. "
            "Close other programs, or lower ",
            Option("context_tokens"),
        )
    # The first error is the cause; the later ones only repeat that loading failed.
    cause = next(iter(log.strip().splitlines()), f"exit code {code}")
    cause = re.sub(r"^[\d.]+ E (\w+: )?", "", cause)
    return AutoagentError(
        f"The embedded engine could not load {model} ({one_line(cause, 200)}). "
        "If the file is damaged, delete it and download it again; else upgrade xllamacpp."
    )
