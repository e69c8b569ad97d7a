"""Going on with another model."""

import json
import re
import time
from pathlib import Path

import pytest
from PIL import Image

from autoagent.config.options import read_options
from autoagent.core.environment import Environment
from autoagent.core.errors import Halt, UsageError
from autoagent.core.settings import Settings
from autoagent.engine.threads import Threads
from autoagent.models.fallbacks import read_fallbacks
from autoagent.models.transport import headers_for
from tests.protocols import Said, tools
from tests.safety.crashes import Crash, crashing
from tests.scripted import Raw, ScriptedServer, call, done

EMPTY = Raw(429, {"error": {"message": "Out of funds.", "code": "insufficient_quota"}})
DOWN = Raw(503, {"error": {"message": "Away."}})
FINISH = ("task_complete", {"reason": "Done."})
GATEWAY = "http://127.0.0.1:4000/v1"


def note(text):
    return call("append_to_file", file="log.txt", text=f"{text}\n")


def steps(run):
    return {use["model"]: use["steps"] for use in run.result["models"]}


@pytest.fixture
def second():
    other = ScriptedServer()
    other.models = ["spare"]
    yield other
    other.close()
    assert not other.errors


@pytest.fixture
def spare(second):
    return lambda words="": ["--fallback-model", f"spare@{second.url} {words}"]


@pytest.fixture
def later(monkeypatch):
    """Moves the clock, which a wait does too."""
    ahead, now, steady = [], time.time, time.monotonic

    class Clock:
        time = staticmethod(lambda: now() + sum(ahead))
        monotonic = staticmethod(lambda: steady() + sum(ahead))

    for module in ("fallback", "model_use"):
        monkeypatch.setattr(f"autoagent.engine.{module}.time", Clock)
    monkeypatch.setattr(Threads, "sleep", lambda _, seconds: ahead.append(seconds))
    return ahead


def routed(text, shell, **options):
    settings = Settings(fallback_models=(text,), **options)
    [fallback] = read_fallbacks(settings, Environment(shell), "first")
    return fallback


KEYS = {"OPENAI_API_KEY": "of-gateway", "ANTHROPIC_API_KEY": "of-anthropic", "MINE": "of-mine"}
KEYS |= {"DASHSCOPE_API_KEY": "of-dashscope"}


@pytest.mark.parametrize(
    ("text", "url", "key"),
    [
        ("claude-x", "https://api.anthropic.com", "of-anthropic"),
        ("claude-x@https://api.anthropic.com key=MINE", "https://api.anthropic.com", "of-mine"),
        ("other", GATEWAY, "of-gateway"),
        ("qwen3:8b", GATEWAY, "of-gateway"),
        ("gpt-6-luna", GATEWAY, "of-gateway"),
        (f"claude-x@{GATEWAY}/", GATEWAY, "of-gateway"),
        ("m@http://127.0.0.1:5000/v1", "http://127.0.0.1:5000/v1", None),
        ("@cf/m@1@https://x.test/v1 key=MINE", "https://x.test/v1", "of-mine"),
        ("gpt-6-luna@https://api.openai.com/v1", "https://api.openai.com/v1", None),
        ("m@https://api.anthropic.com.x.test", "https://api.anthropic.com.x.test", None),
    ],
)
def test_a_fallback_gets_only_its_own_address_and_key(monkeypatch, text, url, key):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Of-Gateway: 1")
    endpoint = routed(text, KEYS, base_url=GATEWAY).endpoint
    assert (endpoint.base_url, endpoint.api_key) == (url, key)
    assert ("x-of-gateway" in headers_for(endpoint, "chat")) == (url == GATEWAY)


def test_a_fallback_has_none_of_the_first_models_settings():
    first = {"api": "responses", "price": "9,9", "context_tokens": 999, "vision": True}
    first |= {"format": "code", "profile": "small"}
    shell = {"OPENAI_API_KEY": "sk-proj-12345678"}
    for text in ("gpt-6-luna", "local"):
        own = routed(text, shell, base_url=GATEWAY, **first).settings
        assert [getattr(own, name) for name in first] == [None] * 6
    assert routed("gpt-6-luna", shell, base_url=GATEWAY).endpoint.is_openai


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("claude-x", "Set ANTHROPIC_API_KEY"),
        ("llama3:8b", "Name its server, as in llama3:8b@http"),
        ("m@localhost:11434", "not an http(s) address"),
        ("m@http://me:hidden@x.test/v1", "password"),
        ("m@http://hidden@x.test/v1", "Use key="),
        ("m@http://x.test/v1?api_key=hidden", "Use key="),
        ("qwen3-32b key=OPENAI_API_KEY", "name the key's server"),
        ("claude-x key=OPENAI_API_KEY", "NAME@https://api.anthropic.com"),
        ("m@http://x.test key=UNSET", "UNSET is not set"),
        ("m@http://x.test key=sk-hidden", "never the key"),
        ("m@http://x.test prise=1,2", 'Did you mean "price"'),
        ("m@http://x.test price=cheap", "as in 2,10"),
        ("http://x.test/v1", "NAME[@URL"),
    ],
)
def test_a_fallback_that_cannot_work_is_refused(text, words):
    with pytest.raises(UsageError, match=re.escape(words)) as refused:
        routed(text, {"OPENAI_API_KEY": "sk-proj-12345678"})
    assert "hidden" not in str(refused.value)


def test_a_bad_key_or_file_stops_the_start_and_a_missing_price_is_told(
    play, server, second, spare, monkeypatch
):
    monkeypatch.setenv("SPARE_KEY", "key-of-the-spare")
    second.listing_faults = [Raw(401, {"error": {"message": "Revoked."}})]
    for flags, words in (
        (spare("key=SPARE_KEY"), "Revoked"),
        (spare("context=900"), "cannot hold the goals"),
        (["--fallback-model", "none.gguf"], "none.gguf"),
        (["--fallback-model", "claude-x"], "Set ANTHROPIC_API_KEY"),
    ):
        run = play(flags=flags)
        assert (run.code, words in run.err, server.requests) == (2, True, [])
    run = play(done(), flags=[*spare("key=SPARE_KEY"), "--max-cost", 1, "--price", "1,1"])
    assert (run.code, "price of spare is unknown" in run.err) == (0, True)


def test_the_run_goes_on_in_another_protocol_and_says_who_did_what(
    play, cli, server, second, spare, workspace, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-the-first")
    monkeypatch.setenv("SPARE_KEY", "key-of-the-spare")
    (workspace / "long.txt").write_text("The lamp is lit. " * 1_200)
    paid = {"input_tokens": 3_000, "output_tokens": 1_000}
    second.script(tools(("append_to_file", {"file": "log.txt", "text": "b\n"}), FINISH, usage=paid))
    flags = ["--api", "responses", "--price", "0,0", "--max-reply-tokens", 9_000]
    run = play(
        call("read_file", file="long.txt"),
        Said(text=note("a"), thinking="Mine alone."),
        EMPTY,
        flags=[*flags, *spare("api=messages key=SPARE_KEY price=1,2 context=7000")],
    )
    assert (run.code, (workspace / "log.txt").read_text()) == (0, "a\nb\n")
    assert steps(run) == {"test-model": [[1, 2]], "spare": [[3, 3]]}
    assert run.result["models"][0]["cost_usd"] == 0
    assert run.events("replied")[-1]["cost_usd"] == pytest.approx(0.005)
    asked = second.requests[-1]
    sent = json.dumps([asked, asked.headers])
    assert ("Mine alone" in sent, "of-the-first" in sent) == (False, False)
    assert "Your commands are your tools" in asked.system
    assert len(json.dumps(asked)) // 4 + asked["max_tokens"] < 7_000
    assert "Out of funds" in run.err
    assert re.search(r"spare: step 3 · \$0\.00", cli("attach", "-w", workspace).out)
    cli("report", "-w", workspace, "-o", "page.html")
    assert "<td>test-model</td><td>steps 1-2</td>" in Path("page.html").read_text()


def test_the_first_model_is_tried_again_only_after_a_while(play, server, second, spare, later):
    def slowly(text):
        return lambda _: later.append(16 * 60) or note(text)

    second.script(note("b"), slowly("c"), note("d"), slowly("e"))
    run = play(note("a"), *[DOWN] * 4, done(), flags=spare("profile=small format=json"))
    assert (run.code, steps(run)) == (0, {"test-model": [[1, 1], [6, 6]], "spare": [[2, 5]]})
    assert server.requests[-1].system == server.requests[0].system != second.requests[0].system
    assert "Do the job." in second.requests[-1].text


def test_a_kill_resumes_on_the_fallback_and_an_ended_run_on_the_first(
    play, again, server, second, spare, monkeypatch
):
    monkeypatch.setenv("SPARE_KEY", "key-of-the-spare")
    second.script(note("a"), done())
    with crashing(lambda e: e.type == "call_finished", stored=True), pytest.raises(Crash):
        play(EMPTY, flags=spare("format=react key=SPARE_KEY"))
    run = again("resume")
    assert (run.code, len(server.requests), run.events("briefed")) == (0, 1, [])
    assert "spare goes on" in run.err
    server.script(done())
    run = again("resume", "--message", "More.", "--fallback-model", "")
    assert steps(run) == {"test-model": [[3, 3]], "spare": [[1, 2]]}


@pytest.mark.parametrize(
    "reply",
    [
        Raw(400, {"error": {"message": "No.", "code": "misalignment_policy_violation"}}),
        Raw(401, {"error": {"message": "No."}}),
    ],
    ids=["a refusal", "a key that never worked"],
)
def test_what_the_user_must_hear_of_is_not_passed_on(play, server, second, spare, reply):
    run = play(reply, flags=spare())
    assert (run.code, len(server.requests), second.requests) == (1, 1, [])


def test_when_all_are_out_the_run_waits_for_the_first_that_will_be_back(
    play, server, second, spare, later, monkeypatch
):
    quota = Raw(429, {"error": {"message": "Try again in 2h."}})
    second.respond = lambda _: EMPTY
    run = play(quota, done(), flags=[*spare(), "--wait-minutes", 180])
    assert (run.code, round(sum(later) / 60)) == (0, 120)
    reason = play(quota, flags=spare()).result["reason"]
    assert all(words in reason for words in ("2h", "Out of funds", "--wait-minutes"))

    def stop(threads, _):
        raise Halt("stopped", "Asked to.")

    monkeypatch.setattr(Threads, "sleep", stop)
    assert play(quota, flags=[*spare(), "--wait-minutes", 180]).result["status"] == "stopped"


def test_parallel_subtasks_and_their_caller_all_move_over(play, server, second, spare, workspace):
    for name in "ab":
        (workspace / f"{name}.txt").write_text(name)
    code = "print(agent.map(['One', 'Two']), agent.map('Read', str, files=['a.txt', 'b.txt']))"
    replies = [call("execute_python_code", code=code)]
    server.respond = lambda _: replies.pop() if replies else EMPTY
    second.respond = lambda _: tools(FINISH)
    run = play(flags=spare("api=messages"))
    assert (run.code, steps(run)) == (0, {"test-model": [[1, 1]], "spare": [[2, 6]]})
    assert not any("JSON object" in request.system for request in second.requests)
    assert run.err.count("spare goes on") == 1


def test_a_fallbacks_file_is_found_again_from_another_folder():
    (file := Path("my model.gguf")).touch()
    stored = read_options({"fallback_models": [f"{file} context=8192"]})["fallback_models"]
    assert stored == (f"{file.absolute()} context=8192",)


def test_a_fallback_that_rejects_the_request_leaves_the_run_to_wait(play, second, spare, later):
    second.respond = lambda _: Raw(400, {"error": {"message": "Roles must alternate."}})
    run = play(note("a"), DOWN, DOWN, DOWN, done(), flags=spare())
    assert (run.code, steps(run)) == (0, {"test-model": [[1, 2]], "spare": []})


def test_a_small_blind_fallback_hears_of_a_picture_and_leaves_a_doubt(
    play, second, spare, workspace
):
    Image.new("RGB", (8, 8)).save(workspace / "a.png")
    second.script(done())
    shut_out = Raw(403, {"error": {"message": "Your account has been suspended."}})
    flags = ["--vision", *spare("vision=no profile=small format=json")]
    run = play(call("read_file", file="a.png"), shut_out, flags=flags)
    assert "you cannot see" in second.requests[0].last
    assert "small fallback spare finished" in run.result["doubts"][0]


def test_a_small_fallbacks_review_is_no_proof(play, second, spare):
    second.script("1. It is noted.", call("read_file", file="log.txt"), done("1 | met | step 3"))
    run = play(note("a"), done(), EMPTY, flags=["--verify", *spare("profile=small format=json")])
    assert (run.result["requirements"][0]["status"], run.result["verified"]) == ("met", False)
    assert "did the review" in run.result["doubts"][0]


def test_a_teams_messages_are_fitted_to_a_smaller_fallback(play, second, spare):
    members = [{"name": name, "role": "Writes"} for name in ("ann", "bob", "cy")]
    Path("team.yaml").write_text(json.dumps({"mode": "pipeline", "members": members}))
    second.respond = lambda _: done()
    run = play(done("Fact. " * 4_000), EMPTY, flags=["--team", "team.yaml", *spare("context=4000")])
    assert (run.code, steps(run)["spare"]) == (0, [[2, 3]])
    assert all("Do the job." in r.last and "Fact." in r.last for r in second.requests)


def test_a_task_that_is_too_long_for_the_fallback_fails_alone(play, second, spare):
    second.respond = lambda _: done()
    start = call("start_agent", name="Ann", task="Sum up.", prompt="Fact. " * 3_000)
    run = play(start, EMPTY, flags=spare("context=4000"))
    assert (run.code, "too long for the smaller model" in run.results[0]) == (0, True)
