import sys
from pathlib import Path

import pytest

from autoagent.window.tokens import Tokens, estimate

VOCABULARIES = Path(sys.prefix, "tiktoken")
SAMPLES = [
    Path(__file__).read_text(),
    "The marsh floods each spring, and the herons follow the water north. " * 20,
    "苍鹭每年春天都会跟着水位向北迁徙。" * 20,
    "id,price\n" + "".join(f"{n},{n * 37.5}\n" for n in range(200)),
]


def loaded():
    tokens = Tokens()
    tokens.load()
    tokens.loading.join()
    return tokens


@pytest.fixture
def exact(monkeypatch):
    if not VOCABULARIES.is_dir():
        pytest.skip("scripts/test fetches tiktoken's vocabulary")
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(VOCABULARIES))
    return loaded()


def test_tiktoken_counts_once_its_vocabulary_is_at_hand(exact):
    assert exact.count("internationalization") == 2 != estimate("internationalization")


def test_special_tokens_in_text_are_just_text(exact):
    assert exact.count("<|endoftext|>") > 1


@pytest.mark.parametrize("text", SAMPLES, ids=["code", "prose", "chinese", "table"])
def test_the_offline_estimate_is_close_and_errs_high(exact, text):
    assert 0.9 <= estimate(text) / exact.count(text) <= 1.5


def test_without_a_vocabulary_nothing_is_fetched(monkeypatch, tmp_path):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("tiktoken.get_encoding", lambda _: pytest.fail("It tried to download."))
    assert loaded().count(SAMPLES[1]) == estimate(SAMPLES[1])


@pytest.mark.parametrize("limit", [0, 3, 20, 150])
@pytest.mark.parametrize("text", SAMPLES, ids=["code", "prose", "chinese", "table"])
def test_clipped_text_fits(text, limit):
    assert Tokens().count(Tokens().clip(text, limit)) <= limit
