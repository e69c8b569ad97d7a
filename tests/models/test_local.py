"""Starting the embedded engine."""

import os
import signal
import struct
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import httpx
import platformdirs
import pytest

from autoagent.core.errors import AutoagentError, UsageError
from autoagent.core.home import Home
from autoagent.models import local
from autoagent.models.local import cache, start_local
from autoagent.models.local.fetch import fetch_default

# Read on import, before any fixture can change the environment.
KEPT_BETWEEN_RUNS = Home(platformdirs.user_cache_path("autoagent-tests"))
HUB_SETTINGS = {k: v for k, v in os.environ.items() if k in ("HF_ENDPOINT", "HF_TOKEN")}

HOLDER = """
import pathlib, signal, sys
from autoagent.core.home import Home
from autoagent.models.local import start_local
server = start_local(sys.argv[1], Home(pathlib.Path(sys.argv[2])), 512, print, print)
signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
print(server.base_url, flush=True)
sys.stdin.read()
"""


def start(model, home, context_tokens=None):
    return start_local(str(model), home, context_tokens, lambda text: None, lambda *_: None)


def header(fields):
    return b"GGUF" + struct.pack("<IQQ", 3, 0, fields)


def text(value):
    return struct.pack("<Q", len(value)) + value


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Cannot read the model .*No such file"),
        (b"", "is not a GGUF file"),
        (b"<html>Sign in</html>", "is not a GGUF file"),
        (b"GGUF\x03", "is damaged"),
        (header(0), "not a language model"),
        (header(2**60) + bytes(1000), "is damaged"),
        (header(1) + struct.pack("<Q", 2**60), "is damaged"),
    ],
)
def test_a_file_that_is_no_model_is_a_usage_error(tmp_path, content, message):
    path = tmp_path / "model.gguf"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(UsageError, match=message):
        start(path, Home(tmp_path))


@pytest.mark.parametrize(("asked", "window"), [(None, 8192), (2000, 2000), (10**6, 40_000)])
def test_the_window_is_what_was_asked_within_the_models_own(tmp_path, monkeypatch, asked, window):
    tags = text(b"general.tags") + struct.pack("<IIQ", 9, 8, 2) + text(b"a") + text(b"b")
    length = text(b"qwen3.context_length") + struct.pack("<II", 4, 40_000)
    path = tmp_path / "unnamed.gguf"
    path.write_bytes(header(2) + tags + length)
    monkeypatch.setattr(local, "LocalServer", lambda path, name, window, *_: (name, window))
    assert start(path, Home(tmp_path), asked) == ("unnamed", window)


def test_a_platform_without_the_engine_is_told_before_any_download(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(UsageError, match=r"no wheel.*--base-url"):
        start("local", Home(tmp_path / "home"))
    assert not (tmp_path / "home").exists()


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, autoagent.models.local; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"xllamacpp", "httpx", "numpy", "gguf", "filelock"} & set(loaded)


@pytest.fixture
def small_model(monkeypatch):
    """SmolLM2-135M-Instruct, by the same road as the fallback."""
    repository = "HuggingFaceTB/SmolLM2-135M-Instruct"
    file = f"135M-as-{cache.SMALLEST.file}"
    small = cache.SMALLEST._replace(name="SmolLM2-135M-Instruct", repository=repository, file=file)
    for module in ("cache", "fetch"):
        monkeypatch.setattr(f"autoagent.models.local.{module}.FALLBACK", small)
        monkeypatch.setattr(
            f"autoagent.models.local.{module}.PREFERRED", small._replace(file="absent.gguf")
        )
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    for name, value in HUB_SETTINGS.items():
        monkeypatch.setenv(name, value)
    try:
        return fetch_default(KEPT_BETWEEN_RUNS, print, lambda *_: None)
    except AutoagentError as error:
        if "Cannot reach" in str(error):
            pytest.skip(str(error))
        raise


def ask(server, messages, key=None, **options):
    """The streamed reply and its usage."""
    import openai  # Slow, and every worker collects this file.

    with openai.OpenAI(base_url=server.base_url, api_key=key or server.api_key) as client:
        chunks = list(
            client.chat.completions.create(
                model=server.name,
                messages=messages,
                temperature=0,
                stream=True,
                stream_options={"include_usage": True},
                **{"max_tokens": 1} | options,
            )
        )
    reply = "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
    return reply, chunks[-1].usage


def is_up(base_url):
    try:
        return httpx.get(f"{base_url}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


@pytest.mark.real_model
@pytest.mark.timeout(900)
def test_the_real_engine_serves_its_owner_alone_ends_with_it_and_drives_the_loop(
    small_model, tmp_path, monkeypatch, capfd, cli
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-the-engine")
    home = Home(tmp_path)
    prefix = [{"role": "system", "content": "You answer questions about geography. " * 6}]
    france = [*prefix, {"role": "user", "content": "What is the capital of France?"}]
    rivers = [*prefix, {"role": "user", "content": "Name the three longest rivers on earth."}]
    capfd.readouterr()

    with closing(start(small_model, home, 1024)) as server:
        assert (server.name, server.context_tokens) == ("SmolLM2-135M-Instruct", 1024)
        server.prime(prefix)
        assert "Paris" in ask(server, france, max_tokens=10)[0]

        # Another frame's turn does not cost this one its cache.
        ask(server, rivers)
        _, usage = ask(server, france)
        assert usage.prompt_tokens_details.cached_tokens == usage.prompt_tokens - 1

        from openai import AuthenticationError

        with pytest.raises(AuthenticationError):
            ask(server, france, key="wrong")
        for path in ("/", "/slots", "/props", "/v1/models"):
            url = server.base_url.removesuffix("/v1") + path
            assert httpx.get(url, trust_env=False).is_client_error
        if sys.platform == "linux":
            process = Path("/proc", str(server._process.pid))
            visible = (process / "cmdline").read_text() + (process / "environ").read_text()
            assert server.api_key not in visible
            assert "sk-not-for-the-engine" not in visible
        assert is_up(server.base_url)
    assert not is_up(server.base_url)
    assert capfd.readouterr() == ("", "")

    # The next run recalls the prefix, and so has no cause to save it again.
    (saved,) = home.folder("models", "prefixes").iterdir()
    written = saved.stat().st_mtime_ns
    with closing(start(small_model, home, 1024)) as server:
        server.prime(prefix)
        assert saved.stat().st_mtime_ns == written
        assert "Paris" in ask(server, france, max_tokens=10)[0]

    # A damaged one is replaced.
    saved.write_bytes(saved.read_bytes()[:5000])
    with closing(start(small_model, home, 1024)) as server:
        server.prime(prefix)
        assert saved.stat().st_size > 5000

    command = [sys.executable, "-c", HOLDER, small_model, tmp_path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as holder:
        base_url = holder.stdout.readline().strip()
        os.killpg(holder.pid, signal.SIGINT)
        assert holder.stdout.readline() == "interrupted\n"
        assert is_up(base_url)
        holder.kill()
    while is_up(base_url):  # bounded by the test's time-out
        time.sleep(0.02)

    # So small a model need not reach a goal, but the schema must hold it to a command.
    monkeypatch.delenv("OPENAI_API_KEY")
    # No grammar stops it from repeating a line until it is cut off, as it does on some wordings.
    for goal in ("Write a greeting to a.txt", "Save the word hello in a.txt", "Put hi in a.txt"):
        run = cli("run", "-c", "--json", "-l", 1, "--model", small_model, "--goal", goal)
        [started], [replied] = run.events("run_started"), run.events("replied")
        if "repeated itself" not in (replied["problem"] or ""):
            break
    assert (started["model"], started["profile"]) == ("SmolLM2-135M-Instruct", "small")
    assert replied["problem"] is None
    assert run.events("call_finished")[0]["name"] == replied["decision"]["name"]
