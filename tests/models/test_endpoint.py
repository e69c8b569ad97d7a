import os

import pytest

from autoagent.app.resume_checks import refuse_other_model
from autoagent.core.environment import Distrust, Environment
from autoagent.core.errors import AutoagentError, UsageError
from autoagent.core.events import RunStarted
from autoagent.core.settings import Settings
from autoagent.models.endpoint import (
    OPENAI,
    PROVIDERS,
    Endpoint,
    find_endpoint,
    unused_keys,
)
from autoagent.models.pool import Models
from autoagent.models.traits import is_small
from autoagent.models.transport import Transport, headers_for
from tests.protocols import tools
from tests.scripted import done


@pytest.mark.parametrize(
    "name",
    [
        "SmolLM2-1.7B-Instruct",
        "smollm2:latest",
        "llama3.2:3b",
        "Qwen3-4B-Instruct-2507",
        "gemma3:270m",
        "llama3.2:latest",
        "gemma-4-e4b-it",
    ],
)
def test_small_models_are_known_by_name(name):
    assert is_small(name)


@pytest.mark.parametrize(
    "name",
    [
        "gpt-6-luna",
        "llama3.1:70b",
        "Qwen3-30B-A3B",
        "Qwen2.5-14B-Instruct-1M",
        "mixtral:8x7b",
        "mystery",
        "llama3.2-vision:latest",
    ],
)
def test_any_other_model_is_treated_as_capable(name):
    assert not is_small(name)


def test_with_only_a_key_the_model_is_openais_default():
    models = Models(Settings(), Environment({"OPENAI_API_KEY": "sk-test-123456"}), None, print)
    assert models.endpoint.is_openai
    assert (models.get().name, models.get().context_tokens) == ("gpt-6.1-terra", 64_000)
    models.close()


@pytest.mark.parametrize("key", ["", "your-openai-api-key", "<paste it here>"])
def test_an_empty_or_placeholder_key_leaves_the_embedded_model(key):
    assert find_endpoint(Settings(), Environment({}, {"OPENAI_API_KEY": key})) is None


@pytest.mark.parametrize("profile", ["standard", "small"])
def test_words_that_are_not_utf8_still_reach_the_server(play, server, profile):
    flags = ["--role", "A caf\udce9 owner", "--profile", profile, "--attempts", "1"]
    assert play(done(), goal="Describe the caf\udce9.", flags=flags).code == 0
    assert "Describe the caf" in server.requests[0].text


KEYS = {provider.key: f"key-of-{provider.name}" for provider in (OPENAI, *PROVIDERS)}
AZURE = {"AZURE_OPENAI_ENDPOINT": "https://mine.openai.azure.com/"}


@pytest.mark.parametrize(
    ("model", "url", "api", "key", "sent"),
    [
        ("claude-sonnet-5-5", "https://api.anthropic.com", "messages", "anthropic", None),
        ("gemini-3.8-flash", "https://generativelanguage.googleapis.com/", "chat", "gemini", None),
        ("deepseek-flash", "https://api.deepseek.com", "chat", "deepseek", None),
        ("qwen-plus", "https://dashscope-intl.aliyuncs.com/", "chat", "dashscope", None),
        ("openrouter/qwen/max", "https://openrouter.ai/api/v1", "chat", "openrouter", "qwen/max"),
        ("openrouter/auto", "https://openrouter.ai/api/v1", "chat", "openrouter", None),
        ("azure/night", "https://mine.openai.azure.com/openai/v1", "responses", "azure", "night"),
        ("gpt-6-luna", "https://api.openai.com/v1", "responses", "openai", None),
    ],
)
def test_a_name_and_a_key_choose_the_server(model, url, api, key, sent):
    found = find_endpoint(Settings(), Environment(KEYS | AZURE), model)
    assert found.base_url.startswith(url)
    assert (found.api, found.api_key, found.name_of(model)) == (api, f"key-of-{key}", sent or model)


@pytest.mark.parametrize(
    ("url", "api", "key"),
    [
        ("http://localhost:11434/v1", "chat", "openai"),
        ("https://api.anthropic.com.example.org/v1", "chat", "openai"),
        ("https://theirs.openai.azure.com/openai/v1", "responses", "openai"),
        ("https://api.deepseek.com/v1", "chat", "deepseek"),
    ],
)
def test_an_address_comes_first_and_gets_no_other_providers_key(url, api, key):
    for model in ("claude-sonnet-5-5", "qwen3:8b", "azure/night"):
        found = find_endpoint(Settings(base_url=url), Environment(KEYS | AZURE), model)
        assert (found.base_url, found.api, found.api_key) == (url, api, f"key-of-{key}")


def test_claude_needs_only_its_key_and_gets_nothing_of_openais(cli, server, monkeypatch):
    own = {"ANTHROPIC_BASE_URL": server.url.removesuffix("/v1"), "OPENAI_ORG_ID": "org-of-openai"}
    for name, value in (KEYS | own).items():
        monkeypatch.setenv(name, value)
    server.script(tools(("task_complete", {"reason": "Done."})))
    assert cli("run", "-c", "--goal", "Go", "--model", "claude-sonnet-5-5").code == 0
    [request] = server.requests
    assert (request.path, request.headers["x-api-key"]) == ("/v1/messages", "key-of-anthropic")
    assert "openai" not in str(list(request.headers.values())).replace("OpenAI", "")


def test_a_resume_without_the_providers_key_does_not_turn_to_openai():
    settings = Settings(model="claude-sonnet-5-5")
    place = {"model": settings.model, "server": "https://api.anthropic.com", "step_cap": None}
    started = RunStarted(run="r", settings=settings, profile="standard", context_tokens=1, **place)
    models = Models(settings, Environment({"OPENAI_API_KEY": "key-of-openai"}), None, print)
    with pytest.raises(UsageError, match="Set ANTHROPIC_API_KEY"):
        refuse_other_model(started, models)


def test_a_new_providers_key_alone_moves_nothing_off_the_machine():
    environment = Environment({"GEMINI_API_KEY": "key-of-gemini"})
    models = Models(Settings(), environment, None, print)
    assert (models.is_embedded(), models.endpoint) == (True, None)
    assert "--model gemini-3.8-flash would use it" in unused_keys(environment)
    with pytest.raises(UsageError, match="set ANTHROPIC_API_KEY"):
        models.get("claude-sonnet-5-5")


def test_a_socks_proxy_is_taken_and_an_unknown_kind_gets_a_plain_message(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:1080")
    Transport(Endpoint("https://example.org/v1"), "chat").close()
    monkeypatch.setenv("ALL_PROXY", "socks://127.0.0.1:1080")
    with pytest.raises(AutoagentError, match="socks5://HOST:PORT"):
        Transport(Endpoint("https://example.org/v1"), "chat")


def test_googles_key_is_read_as_its_sdk_reads_it():
    def key(shell, file=None):
        return find_endpoint(Settings(), Environment(shell, file), "gemini-x").api_key

    assert (
        key({"GOOGLE_API_KEY": "g"}) == key({"GOOGLE_API_KEY": "g", "GEMINI_API_KEY": "o"}) == "g"
    )
    assert key({"GEMINI_API_KEY": "shell"}, {"GOOGLE_API_KEY": "file"}) == "shell"


OWN_HEADERS = {
    "ANTHROPIC_CUSTOM_HEADERS": "Anthropic-Workspace-Id: wrkspc_1\nX-Gate-Key: Zq8x7Lm2Pw91",
    "ANTHROPIC_AUTH_TOKEN": "bearer-1",
}


def sent_headers(environment, model="claude-x"):
    endpoint = find_endpoint(Settings(), environment, model)
    return headers_for(endpoint, endpoint.api)


def test_anthropics_token_and_headers_go_to_its_server_alone():
    environment = Environment(OWN_HEADERS | {"OPENAI_API_KEY": "key-of-openai"})
    sent = sent_headers(environment)
    assert (sent["authorization"], sent["anthropic-workspace-id"]) == (
        "Bearer bearer-1",
        "wrkspc_1",
    )
    assert "x-api-key" not in sent
    assert "Zq8x7Lm2Pw91" not in environment.redact("It said Zq8x7Lm2Pw91.")
    assert sent_headers(environment, "gpt-6-luna") == {"authorization": "Bearer key-of-openai"}
    both = sent_headers(Environment(OWN_HEADERS | {"ANTHROPIC_API_KEY": "key"}))
    assert (both["authorization"], both["x-api-key"]) == ("Bearer bearer-1", "key")
    untrusted = Environment(
        OWN_HEADERS, {"ANTHROPIC_BASE_URL": "http://x.test"}, None, Distrust("")
    )
    assert sent_headers(untrusted) == {"anthropic-version": "2023-06-01", "x-api-key": "none"}
    with pytest.raises(UsageError, match="Name: value"):
        sent_headers(Environment(OWN_HEADERS | {"ANTHROPIC_CUSTOM_HEADERS": "wrkspc_1"}))
