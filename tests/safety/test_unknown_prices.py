"""A cap on money holds where nobody knows the price."""

from contextlib import closing

import pytest

from autoagent.batch.budget import BatchBudget
from autoagent.batch.messages import CostReport
from autoagent.models.endpoint import Endpoint
from tests.media_server import MediaServer
from tests.scripted import Stream, call, done, events

# $0.30 at the assumed price.
USAGE = {"prompt_tokens": 4_000, "completion_tokens": 1_000}


@pytest.fixture
def paid(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-a-gateway")


def note(server):
    return call("write_to_file", file="n.txt", text=f"{len(server.requests)} " + "word " * 300)


def endless(server, usage=USAGE):
    server.respond = lambda _: Stream(note(server), usage=usage)


def test_a_tiny_cap_on_an_azure_deployment_spends_nothing(cli, server, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url.removesuffix("/v1"))
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "key-of-azure")
    run = cli("run", "-c", "--goal", "Go.", "--model", "azure/night", "--max-cost", "0.001")
    assert (run.code, server.requests) == (3, [])
    assert run.out.count("assumes a high one") == 1


def test_the_cap_counts_a_high_price_and_reports_none_as_known(play, server, paid):
    endless(server)
    run = play(flags=["--max-cost", 1])
    assert (run.code, run.result["cost_usd"]) == (3, None)
    assert len(server.requests) == 4  # As at any price, the last reply may pass the cap.
    assert "with a price assumed" in run.result["reason"]
    assert any("Save your work" in request.last for request in server.requests)


def test_a_given_price_is_believed(play, server, paid):
    endless(server)
    run = play(flags=["--max-cost", 1, "--price", "1,1", "-l", 5])
    assert (len(server.requests), run.result["cost_usd"]) == (5, pytest.approx(0.025))
    assert "unknown" not in run.err


def test_a_keyless_local_server_is_free(play, server):
    endless(server)
    run = play(flags=["--max-cost", 0.001, "-l", 5])
    assert (len(server.requests), run.result["cost_usd"]) == (5, 0)
    assert "unknown" not in run.err


@pytest.mark.parametrize(
    ("url", "is_free"),
    [
        ("http://192.168.1.20:11434/v1", True),
        ("http://[::1]:8080/v1", True),
        ("http://gpu-box.local/v1", True),
        ("http://me:pw@localhost/v1", False),
        ("https://models.example.com/v1", False),
    ],
)
def test_local_means_this_machine_or_a_private_network(url, is_free):
    assert Endpoint(url).is_free == is_free


def test_what_was_spent_before_a_resume_counts(play, again, server, paid):
    endless(server)
    play(flags=["-l", 4])
    assert "--max-cost" in again("resume", "--max-cost", 1).result["reason"]
    assert len(server.requests) == 4


def test_overnight_stops_at_its_ten_dollars(play, server, paid):
    endless(server, {"prompt_tokens": 4_000, "completion_tokens": 30_000})
    assert "--max-cost 10" in play(flags=["--overnight", "--no-verify"]).result["reason"]
    assert len(server.requests) == 2


def test_a_server_that_reports_no_usage_is_counted(play, server, paid):
    choice = lambda: {"delta": {"content": note(server)}, "finish_reason": "stop"}  # noqa: E731
    server.respond = lambda _: events({"choices": [choice()]})
    assert "--max-cost" in play(flags=["--max-cost", 0.5]).result["reason"]
    assert 1 < len(server.requests) < 6


def test_a_server_that_states_its_charges_is_believed(play, server, paid):
    endless(server, USAGE | {"cost": 0.03})
    run = play(flags=["--max-cost", 0.2])
    assert 0.15 < run.result["cost_usd"] <= 0.21


def test_a_sub_agents_unknown_price_counts_too(play, server, paid):
    start = call("start_agent", name="aide", task="Work", prompt="Work.")
    server.respond = lambda request: (
        Stream(note(server), usage=USAGE) if request["model"] == "homemade" else start
    )
    run = play(flags=["--model", "gpt-6-luna", "--fast-model", "homemade", "--max-cost", 0.5])
    assert (run.code, len(server.requests)) == (3, 3)
    assert "The price of homemade is unknown" in run.err


@pytest.mark.parametrize(("price", "drawn"), [("1,1", 2), ("0,0", 4)])
def test_pictures_of_no_known_price_stop_at_the_cap(play, server, monkeypatch, price, drawn):
    with closing(MediaServer(monkeypatch).in_front_of(server)) as media:
        monkeypatch.setenv("AUTOAGENT_IMAGE_MODEL", "my-diffusion")
        draws = [call("generate_image", prompt=f"fox {n}") for n in range(4)]
        run = play(*draws, done(), flags=["--max-cost", 1.2, "--price", price])
    assert len(media.requests) == drawn
    assert ("$0.50 for each picture" in run.err) == (drawn == 2)


@pytest.mark.parametrize(("usd", "assumed", "left"), [(None, 0.3, None), (0, 0, 0.5)])
def test_a_batch_holds_back_assumed_costs_and_runs_free_jobs_at_once(usd, assumed, left):
    budget = BatchBudget(1, None, [], lambda _: None)
    budget.reserve("a", 0.5)
    costs = {"request_usd": usd, "assumed_usd": assumed, "attempt_usd": assumed}
    budget.note(CostReport(attempt="a", model="m", **costs))
    assert budget.offer(1, 0) == left
