"""A gateway on this machine is free only when nothing says that it charges."""

import pytest

from autoagent.models.endpoint import Endpoint
from tests.scripted import Stream, done

USAGE = {"prompt_tokens": 4_000, "completion_tokens": 1_000}


@pytest.mark.parametrize(
    ("header", "cost"),
    [("Authorization: Bearer open", None), ("X-Gate: k3Jq9xTw2", None), ("X-Title: My app", 0)],
)
def test_a_key_in_a_header_is_a_key(play, monkeypatch, header, cost):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", header)
    assert play(Stream(done(), usage=USAGE)).result["cost_usd"] == cost


@pytest.mark.parametrize("url", ["http://:pw@localhost/v1", "http://localhost/v1?api-key=a"])
def test_a_login_in_the_address_is_a_key(url):
    assert not Endpoint(url).is_free


@pytest.mark.parametrize(
    ("stated", "flags", "cost"),
    [(0, ["--price", "10,30"], 0.07), (0, [], 0), (0.5, ["--price", "10,30"], 0.5)],
)
def test_a_given_price_overrules_a_stated_zero(play, monkeypatch, stated, flags, cost):
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-a-gateway")
    run = play(Stream(done(), usage=USAGE | {"cost": stated}), flags=flags)
    assert run.result["cost_usd"] == pytest.approx(cost)


@pytest.mark.parametrize(("flags", "is_free"), [([], False), (["--price", "0,0"], True)])
def test_a_listed_name_has_its_price_unless_another_is_given(play, flags, is_free):
    run = play(Stream(done(), usage=USAGE), flags=["--model", "gpt-4o", *flags])
    assert (run.result["cost_usd"] == 0) == is_free
