import socket
from contextlib import closing

import pytest

from tests.media_server import HANG_UP, OPENAI_KEY, X_KEYS, MediaServer
from tests.scripted import Raw, call, done

ALLOW = ["--allow", "send_tweet"]
TWEET = call("send_tweet", text="Hello, 世界 & all!")


@pytest.fixture
def x(monkeypatch):
    with closing(MediaServer(monkeypatch)) as media:
        yield media


def test_a_tweet_is_signed_and_posted_once(play, x):
    run = play(TWEET, call("send_tweet", text=" Hello,  世界 & all!"), done(), flags=ALLOW)
    assert x.requests == [{"text": "Hello, 世界 & all!"}]
    assert run.results[0] == "Posted: https://x.com/i/status/1445880548472328192"
    assert "already posted" in run.results[1]


def test_autogpts_variable_names_work_and_a_missing_key_hides_the_command(
    play, x, server, monkeypatch
):
    for name in X_KEYS:
        monkeypatch.delenv(name)
    play(done(), flags=["--allow", "publish"])
    assert "send_tweet" not in server.requests[0].system
    names = ("CONSUMER_KEY", "CONSUMER_SECRET", "ACCESS_TOKEN", "ACCESS_TOKEN_SECRET")
    for name, value in zip(names, X_KEYS.values(), strict=True):
        monkeypatch.setenv(f"TW_{name}", value)
    assert play(TWEET, done(), flags=ALLOW).results[0].startswith("Posted")


def test_nothing_is_posted_unless_allowed(play, x):
    assert play(TWEET, done()).code == 0
    assert x.requests == []


def test_a_secret_is_never_posted(play, x):
    play(call("send_tweet", text=f"My key is {OPENAI_KEY}"), done(), flags=ALLOW)
    assert OPENAI_KEY not in str(x.requests)


@pytest.mark.parametrize("fault", [HANG_UP, Raw(503, "Over capacity"), Raw(200, "<html>")])
def test_a_tweet_that_may_have_arrived_is_not_sent_again_even_after_undo(
    play, cli, server, workspace, x, fault
):
    x.faults = [fault]
    assert "may have been posted" in play(TWEET, done(), flags=ALLOW).results[0]
    assert cli("undo", "-w", workspace).code == 0
    server.script(TWEET, done())
    resumed = cli("resume", "-w", workspace, "-c", "--json")
    assert "may have been posted" in resumed.results[0]
    assert len(x.requests) == 1


def test_a_refused_tweet_can_be_sent_again(play, x):
    x.faults = [Raw(429, {"title": "Too Many Requests", "detail": "Too Many Requests"})]
    run = play(TWEET, TWEET, done(), flags=ALLOW)
    assert "(429): Too Many Requests" in run.results[0]
    assert run.results[1].startswith("Posted")


def test_a_wrong_secret_fails_the_signature(play, x, monkeypatch):
    monkeypatch.setenv("X_API_SECRET", "another-secret-1")
    assert "does not accept the user's keys" in play(TWEET, done(), flags=ALLOW).results[0]


def test_an_unreachable_server_has_certainly_posted_nothing(play, x, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("X_API_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        run = play(TWEET, TWEET, done(), flags=ALLOW)
    assert all("Nothing was posted" in result for result in run.results[:2])
