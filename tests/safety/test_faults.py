"""The error bodies follow those in the servers' own issue trackers and documentation."""

import json
import socket
import time
from itertools import count

import pytest

from autoagent.core.errors import AutoagentError
from autoagent.core.model import (
    DeclinedError,
    QuotaError,
    RefusedFeatureError,
    SetupError,
    TransientError,
    UnavailableError,
    WindowOverflowError,
)
from autoagent.engine.threads import Threads
from autoagent.models.endpoint import Endpoint
from autoagent.models.faults import BadKeyError, UnknownModelError, fault_from
from tests.safety.chores import LOG, note
from tests.scripted import Raw, Stream, call, done, events

SENT = ["images", "stream_options", "temperature", "reasoning_effort", "max_tokens"]
SENT += ["json_schema", "stream"]


def error(message, **fields):
    return {"error": {"message": message, **fields}}


def meaning(status, body):
    return fault_from(status, body, {}, Endpoint("http://127.0.0.1/v1", "k", "KEY"), "m", SENT)


OVERFLOWS = {
    "OpenAI": (400, "This model's maximum context length is 8192 tokens. However, your", 8192),
    "OpenAI, newer": (400, "Your input exceeds the context window of this model.", None),
    "OpenAI, a minute's share": (
        429,
        "Request too large for gpt-4.1 on tokens per min (TPM): Limit 30000, Requested 37313.",
        30000,
    ),
    "llama.cpp": (400, "request (9000 tokens) exceeds the available context size (4096 tok", 4096),
    "llama.cpp, older": (500, "the request exceeds the available context size. try incr", None),
    "llama-cpp-python": (400, "Requested tokens (2285) exceed context window of 2048", 2048),
    "vLLM": (400, "The prompt (length 5000) is longer than the maximum model length of 4096", 4096),
    "vLLM, older": (400, "Input prompt (2716 tokens) is too long and exceeds limit of 2560", 2560),
    "Ollama": (400, "prompt too long; exceeded max context length by 4 tokens", None),
    "OpenRouter": (400, "This endpoint's maximum context length is 262000 tokens. How", 262000),
}


@pytest.mark.parametrize(("status", "message", "limit"), OVERFLOWS.values(), ids=OVERFLOWS)
def test_an_overflow_is_known_in_each_servers_wording(status, message, limit):
    fault = meaning(status, error(message))
    assert (type(fault), fault.limit) == (WindowOverflowError, limit)


@pytest.mark.parametrize(
    ("status", "message", "feature"),
    [
        (400, "Unsupported value: 'temperature' does not support 0.2", "temperature"),
        (400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'", "max_tokens"),
        (400, "Your organization must be verified to stream this model.", "stream"),
        (400, "[{'type': 'extra_forbidden', 'loc': ('body', 'stream_options')}]", "stream_options"),
        (400, '"llama3.1:8b" does not support thinking', "reasoning_effort"),
        (500, "image input is not supported - hint: provide the mmproj", "images"),
        (500, "JSON schema conversion failed", "json_schema"),
        (404, "No endpoints found that support image input", "images"),
        (404, "No endpoints found that can handle the requested parameters.", "json_schema"),
    ],
)
def test_a_refusal_is_pinned_on_its_parameter(status, message, feature):
    fault = meaning(status, error(message))
    assert (type(fault), fault.feature) == (RefusedFeatureError, feature)


@pytest.mark.parametrize(
    ("status", "body", "kind", "words"),
    [
        (
            429,
            error("You exceeded your quota", code="insufficient_quota"),
            UnavailableError,
            "credit",
        ),
        (403, error("Key limit exceeded (total limit)."), UnavailableError, "credit"),
        (None, error("This request requires more credits", code=402), UnavailableError, "credit"),
        (404, error("The model `m` does not exist."), UnknownModelError, '"m"'),
        (404, error('model "m" not found, try pulling it first'), UnknownModelError, '"m"'),
        (400, error("m is not a valid model ID"), UnknownModelError, '"m"'),
        (404, error("No endpoints found for m."), UnknownModelError, '"m"'),
        (503, error("Loading model"), TransientError, "Loading model"),
        (500, error("stream error: connection reset"), TransientError, "reset"),
        (
            429,
            error("Provider returned error", metadata={"raw": "m is rate-limited upstream"}),
            TransientError,
            "rate-limited upstream",
        ),
    ],
)
def test_other_errors_are_told_apart(status, body, kind, words):
    fault = meaning(status, body)
    assert (type(fault), words in str(fault)) == (kind, True)


def test_each_passing_fault_is_survived_in_sight_of_the_user(play, workspace, monkeypatch):
    monkeypatch.setenv("AUTOAGENT_RETRY_SECONDS", "0.0001")
    half = {"choices": [{"delta": {"content": note("half")}}]}
    faults = {
        "limiting requests": Raw(429, error("Slow down")),
        "(502: an HTML page)": Raw(502, "<html>Bad gateway</html>"),
        "dropped the connection": Stream(note("cut"), cut=True),
        "cut off": events(half),
        "garbled": Raw(200, "data: {broken\n\n"),
        "Provider disconnected": events(half, error("Provider disconnected", code="server_error")),
        "empty reply": "",
        "an empty reply": Raw(200, {}),
        "not JSON": Raw(200, "oops"),
    }
    run = play(note("one"), *faults.values(), note("two"), done(), flags=["--wait-minutes", 0])
    assert (run.code, run.result["steps"]) == (0, 3)
    assert (workspace / LOG).read_text() == "one\ntwo\n"
    for number, (words, line) in enumerate(zip(faults, run.err.splitlines(), strict=True), 1):
        assert words in line
        assert f"Retry {number} of 10" in line


def test_a_stalled_stream_is_asked_again(play, monkeypatch):
    monkeypatch.setenv("AUTOAGENT_STALL_SECONDS", "0.2")
    run = play(Stream(done(), stall=True), *[done()] * 5)
    assert (run.code, "was silent for 0.2 s" in run.err) == (0, True)


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.delenv("AUTOAGENT_RETRY_SECONDS")
    waited = []
    monkeypatch.setattr(Threads, "sleep", lambda _, seconds: waited.append(seconds))
    return waited


def test_back_off_grows_and_is_bounded(play, waits):
    run = play(*[Raw(500)] * 20)
    assert (run.code, len(waits)) == (1, 10)
    assert waits[:7] == sorted(waits[:7])
    assert 40 < max(waits) <= 60
    assert "Gave up after 10 retries" in run.result["reason"]


def test_retry_after_is_obeyed_unless_it_is_very_long(play, waits):
    run = play(*(Raw(429, error("Wait"), {"Retry-After": wait}) for wait in ("7", "86400")))
    assert (run.code, waits) == (1, [7])
    assert "1,440 minutes" in run.result["reason"]


def test_a_refused_connection_is_tried_five_more_times(play):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        run = play(flags=["--base-url", f"http://127.0.0.1:{unused.getsockname()[1]}/v1"])
    assert (run.code, len(run.events("notice"))) == (1, 5)
    assert run.result["reason"].startswith("Cannot reach the server at http://127.0.0.1:")
    assert run.result["reason"].endswith("Start it, or check --base-url.")


@pytest.mark.parametrize(
    ("reply", "requests", "words"),
    [
        (Raw(401, error("Incorrect API key")), 1, "key in OPENAI_API_KEY (from your shell)"),
        (Raw(429, error("No money", code="insufficient_quota")), 1, "no credit left"),
        (Raw(404, "404 page not found"), 1, "usually ends in /v1"),
        (Raw(404, error("model 'test-model' not found")), 1, 'Did you mean "best-model"?'),
        (Raw(200, "<!doctype html><p>Hello</p>"), 6, "an HTML page. Check --base-url"),
    ],
)
def test_a_wrong_set_up_ends_in_one_clear_line_and_can_be_resumed(
    play, again, server, monkeypatch, reply, requests, words
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789abcdef")
    server.respond, server.models = lambda _: reply, ["best-model"]
    run = play()
    assert (run.code, len(server.requests)) == (1, requests)
    assert words in run.result["reason"]
    assert len(run.result["reason"]) < 200
    assert "\n" not in run.result["reason"]
    server.script(done())
    assert again("resume").code == 0


def test_the_format_steps_down_and_refusals_outlast_a_resume(play, again, server):
    numbers = count()

    def respond(request):
        if "temperature" in request:
            return Raw(400, error("Unsupported parameter: 'temperature'"))
        return (
            Raw(400, error("Bad request")) if "response_format" in request else note(next(numbers))
        )

    server.respond = respond
    play(flags=["--temperature", "0.5", "-l", "2"])
    again("resume", "-l", "1")
    formats = [request.get("response_format", {}).get("type") for request in server.requests]
    assert formats == ["json_schema", "json_schema", "json_object", None, None, None]
    assert ["temperature" in request for request in server.requests] == [True] + [False] * 5


def test_a_refusal_that_nothing_cures_is_not_remembered(play, again, server):
    server.respond = lambda _: Raw(400, error("Something is off"))
    assert "Something is off" in play().result["reason"]
    server.script(done())
    again("resume")
    assert server.requests[-1]["response_format"]["type"] == "json_schema"


LLAMA = error("the request exceeds the available context size", code=400, n_ctx=6_000)


@pytest.mark.parametrize(
    "overflow",
    [
        Raw(400, error("Too much", code="context_length_exceeded")),
        events(LLAMA),
        Raw(200, f"error: {json.dumps(LLAMA['error'])}\n\n"),
    ],
    ids=["no limit given", "in a stream", "in an old stream"],
)
def test_an_overflow_shrinks_the_window_and_the_run_goes_on(play, server, workspace, overflow):
    for number in range(12):
        (workspace / f"{number}.txt").write_text(f"{number} " + "The lamp is lit. " * 150)
    replies = [call("read_file", file=f"{number}.txt") for number in range(12)] + [done()]
    server.respond = lambda request: overflow if len(request.text) > 24_000 else replies.pop(0)
    run = play(goal="Read all the notes.")
    assert (run.code, len(server.requests)) == (0, 14)
    assert run.events("compacted")
    assert "Read all the notes." in server.requests[-1].text


def test_a_window_too_small_for_the_goals_ends_the_run_clearly(play, server):
    server.respond = lambda _: Raw(400, error("Too much", code="context_length_exceeded"))
    run = play()
    assert (run.code, "cannot hold the goals" in run.result["reason"]) == (1, True)


@pytest.mark.parametrize(
    ("status", "body", "kind", "words"),
    [
        (429, error("See #token-limit", code="insufficient_quota"), TransientError, "limiting"),
        (429, [error("Quota", details=[{"quotaId": "CallsPerDay"}])], QuotaError, "daily"),
        (
            400,
            error("Reached your specified API usage limits."),
            UnavailableError,
            "spending limit",
        ),
        (400, error("Filtered schema", code="content_filter"), DeclinedError, "content filter"),
        (404, error("It is only supported in v1/responses"), SetupError, "--api responses"),
        (404, error("None", code="DeploymentNotFound"), UnavailableError, "deployment's name"),
        (404, {"type": "not_found_error", "message": "model: m"}, UnknownModelError, '"m"'),
        (400, error("m does not support tools"), SetupError, "--format json"),
        (400, error("Range of input length should be [1, 900]"), WindowOverflowError, "window"),
    ],
)
def test_each_providers_own_wording_is_read(status, body, kind, words):
    fault = meaning(status, body)
    assert (type(fault), words in str(fault)) == (kind, True)


def test_the_wait_that_gemini_asks_for_is_found_in_its_list():
    fault = meaning(429, [error("Slow down", details=[{"retryDelay": "12s"}])])
    assert (fault.wait, "(429: Slow down)" in str(fault)) == (12, True)


@pytest.mark.parametrize(
    ("status", "fields", "kind"),
    [
        (None, {"code": "misalignment_policy_violation"}, DeclinedError),
        (None, {"code": "invalid_prompt"}, DeclinedError),
        (None, {"code": "data_residency_mismatch"}, SetupError),
        (None, {"code": "image_too_large"}, RefusedFeatureError),
        (None, {"type": "invalid_request_error"}, AutoagentError),
        (None, {"type": "authentication_error"}, BadKeyError),
        (None, {"type": "overloaded_error"}, TransientError),
        (None, {"code": "never_heard_of"}, TransientError),
        (402, {"metadata": {"reason": "in_flight_budget_exhausted"}}, TransientError),
        (402, {}, UnavailableError),
        (400, {"code": "model_decommissioned"}, UnknownModelError),
        (400, {"code": "context_length_exceeded"}, WindowOverflowError),
        (404, {"code": "DeploymentNotFound"}, UnavailableError),
        (404, {}, SetupError),
        (429, {"details": [{"quotaId": "CallsPerDay"}]}, QuotaError),
        (429, {"details": [{"quotaId": "CallsPerDay", "note": "limit: 0"}]}, UnavailableError),
    ],
)
def test_an_error_is_final_or_passing_by_its_code_and_shows_its_reason(status, fields, kind):
    fault = meaning(status, error("Its own words.", **fields))
    assert (type(fault), "Its own words" in str(fault)) == (kind, True)


def test_a_refused_key_has_its_reason_and_no_part_of_the_key():
    said = str(meaning(401, error("Incorrect API key provided: sk-ab12****wxyz. It has expired.")))
    assert ("expired" in said, "ab12" in said, "wxyz" in said) == (True, False, False)
    scoped = meaning(400, error("This API key needs the anthropic-workspace-id header."))
    assert "ANTHROPIC_CUSTOM_HEADERS" in str(scoped)


NOON = 1_800_014_400  # 2027-01-15 12:00 UTC.


@pytest.mark.parametrize(
    ("body", "hours"),
    [
        (error("Limit on tokens per day. Please try again in 1h29m60s."), 1.5),
        (error("Per day", metadata={"headers": {"X-RateLimit-Reset": f"{NOON + 7200}000"}}), 2),
        (error("Spent", type="usage_limit_reached", resets_in_seconds=10_800), 3),
        (error("Your specified API usage limits. Regain access on 2027-01-16 at 00:00 UTC."), 12),
        (error("Quota", details=[{"quotaId": "CallsPerDay"}, {"retryDelay": "9s"}]), 20),
    ],
)
def test_a_quota_says_when_it_starts_again(monkeypatch, body, hours):
    monkeypatch.setattr(time, "time", lambda: NOON)
    fault = meaning(429, body)
    assert (type(fault), fault.wait) == (QuotaError, hours * 3600)


def test_a_quota_is_waited_out_within_the_patience_and_the_caps(play, waits):
    quota = Raw(429, error("Daily limit. Try again in 2h."))
    run = play(quota, done(), flags=["--wait-minutes", 180])
    assert (run.code, waits, "Waiting until" in run.err) == (0, [7200], True)
    run = play(quota, flags=["--wait-minutes", 180, "--max-minutes", 60])
    assert (run.result["status"], waits) == ("capped", [7200])


def test_a_request_that_got_blanks_is_changed_each_time(play, server):
    run = play(" \n ", " ", "", done())
    assert (run.code, run.result["steps"], len({r.text for r in server.requests})) == (0, 1, 4)
    assert ["response_format" in r for r in server.requests] == [True, True, False, False]


def test_low_credit_shortens_replies_and_a_call_that_the_server_rejects_is_read(play, server):
    poor = Raw(402, error("You requested up to 9000 tokens, but can only afford 700."))
    slips = [error("Bad call", code="tool_use_failed", failed_generation=t) for t in ("?", done())]
    run = play(poor, *(Raw(400, slip) for slip in slips))
    assert (run.code, run.result["steps"]) == (0, 2)
    assert [request.get("max_tokens") for request in server.requests] == [None, 700, 700]
