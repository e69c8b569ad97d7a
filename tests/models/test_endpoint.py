import pytest

from autoagent.core.environment import Environment
from autoagent.core.settings import Settings
from autoagent.models.endpoint import find_endpoint
from autoagent.models.pool import Models
from autoagent.models.traits import is_small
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
    flags = ["--role", "A caf\udce9 owner", "--profile", profile]
    assert play(done(), goal="Describe the caf\udce9.", flags=flags).code == 0
    assert "Describe the caf" in server.requests[0].text
