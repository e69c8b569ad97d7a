import subprocess
import sys

import pytest

from autoagent.core.records import Usage
from autoagent.models.prices import context_window, price, price_of_units

LOOPBACK = "http://127.0.0.1:8000/v1"
USAGE = Usage(input_tokens=100_000, output_tokens=10_000)


@pytest.mark.parametrize("base_url", [None, "https://api.openai.com/v1", LOOPBACK])
@pytest.mark.parametrize("model", ["gpt-6.1-terra", "GPT-6.1-Terra", "gpt-6.1-terra-2026-10-01"])
def test_an_exact_name_gets_its_list_price_behind_any_address(model, base_url):
    assert price(model, base_url, USAGE) == pytest.approx(0.15)
    assert context_window(model, base_url) == 1_050_000


def test_cached_input_is_cheaper():
    cached = Usage(input_tokens=100_000, cached_tokens=80_000)
    assert price("gpt-6.1-terra", None, cached) == pytest.approx(0.02 + 0.004)


@pytest.mark.parametrize("base_url", [None, LOOPBACK, "https://llm.example.org/v1"])
@pytest.mark.parametrize(
    "model", ["local", "", "deepseek-r1:7b", "claude-sonnet-4-5-distill", "gemini-2.5-pro-qwen-4b"]
)
def test_unknown_models_and_lookalikes_have_no_price_and_no_window(model, base_url):
    assert price(model, base_url, USAGE) is None
    assert context_window(model, base_url) is None


def test_a_known_host_prices_its_own_names():
    assert price("openai/gpt-6.1-terra", "https://openrouter.ai/api/v1", USAGE) > 0


def test_odd_counts_from_a_server_do_not_raise():
    assert price("gpt-6.1-terra", None, Usage(input_tokens=10, cached_tokens=99)) > 0
    assert price("gpt-6.1-terra", None, Usage(input_tokens=-5, output_tokens=10)) > 0


def test_a_model_billed_in_other_units_is_never_free():
    assert price("gpt-transcribe", None, USAGE) is None
    assert price_of_units("gpt-transcribe", None, input_tokens=10) is None
    hour = price_of_units("gpt-transcribe", None, audio_seconds=3600, input_audio_seconds=3600)
    assert hour == pytest.approx(0.27)


def test_importing_the_module_does_not_load_the_table():
    code = "import sys, autoagent.models.prices; sys.exit('genai_prices' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
