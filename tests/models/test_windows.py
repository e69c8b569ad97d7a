"""Learning the window that a local server really gives."""

import os
from pathlib import Path

import pytest

from autoagent.core.environment import Environment
from autoagent.core.home import Home
from autoagent.core.records import Usage
from autoagent.core.settings import Settings
from autoagent.models.pool import Models
from autoagent.models.transport import Transport
from tests.scripted import Raw, Stream, call, done

LOADED = {
    "models": [{"name": "other", "context_length": 9}, {"name": "m:latest", "context_length": 4096}]
}
INSTANCE = {"id": "m", "config": {"context_length": 4096}}
SERVERS = {
    "vLLM": {
        "/v1/models": {
            "data": [{"id": "x", "max_model_len": 9}, {"id": "m", "max_model_len": 4096}]
        }
    },
    "llama.cpp": {"/props": {"default_generation_settings": {"n_ctx": 4096}}},
    "Ollama": {"/api/ps": LOADED},
    "LM Studio": {"/api/v0/models": {"data": [{"id": "m", "loaded_context_length": 4096}]}},
    "LM Studio 0.4": {"/api/v1/models": {"models": [{"key": "m", "loaded_instances": [INSTANCE]}]}},
}


def home():
    return Home(Path(os.environ["AUTOAGENT_HOME"]))


@pytest.fixture
def asked(monkeypatch):
    paths, get = [], Transport.get
    monkeypatch.setattr(Transport, "get", lambda *args: paths.append(args[1]) or get(*args))
    return paths


def window_of(server, **options):
    settings, notices = Settings(base_url=server.url, model="m", **options), []
    models = Models(settings, Environment({}), home(), notices.append)
    tokens = models.get().context_tokens
    models.close()
    return tokens, len(notices)


@pytest.mark.parametrize("pages", SERVERS.values(), ids=SERVERS)
def test_the_window_of_a_named_model_is_asked_for(server, pages):
    server.pages = pages
    assert window_of(server) == (4096, 0)


def test_ollama_is_made_to_load_the_model_and_beats_a_larger_flag(server):
    def load():
        server.pages["/api/ps"] = LOADED
        return {}

    server.pages = {"/api/ps": {"models": []}, "/api/generate": load}
    assert window_of(server, context_tokens=30_000) == (4096, 1)
    assert window_of(server, context_tokens=3_000) == (3_000, 0)


def test_a_local_server_is_asked_only_where_it_answered_until_another_takes_its_port(server, asked):
    def requests():
        asked.clear()
        return window_of(server)[0], len(asked)

    assert [requests(), requests()] == [(32_000, 5), (32_000, 1)]
    server.models, server.pages = ["m"], SERVERS["LM Studio"]
    assert [requests(), requests()] == [(4096, 5), (4096, 2)]
    server.pages = {"/api/v0/models": {"data": [{"id": "m", "loaded_context_length": 8192}]}}
    assert requests() == (8192, 2)
    for note in home().root.glob("servers-v1/*"):
        note.write_text('{"price": [1], "kind"')
    assert requests() == (8192, 5)


def test_a_server_that_is_still_loading_is_asked_again_after_its_first_reply(play, server):
    server.listing_faults = [Raw(503, {"error": "Loading"})]
    server.pages = {"/props": {"default_generation_settings": {"n_ctx": 9_000}}}
    assert play(done()).events("run_started")[0]["context_tokens"] == 32_000
    assert "/props" in next(home().root.glob("servers-v1/*")).read_text()


def test_openrouters_window_and_price_are_asked_for_once_a_day(monkeypatch):
    pricing = {"prompt": "0.000002", "completion": "0.00001", "input_cache_read": "0.0000005"}
    rows = [
        {"id": "new/model", "context_length": 50_000, "pricing": pricing},
        {"id": "new/router", "pricing": {"prompt": "-1", "completion": "-1"}},
    ]
    asked = []
    monkeypatch.setattr("autoagent.models.client.Server.transport", None)  # Nothing can be sent.
    monkeypatch.setattr(
        "autoagent.models.client.Server.listed", lambda *_: asked.append(1) or {"data": rows}
    )

    def found(name):
        keys = Environment({"OPENROUTER_API_KEY": "sk-or-12345678"})
        model = Models(Settings(model=f"openrouter/{name}"), keys, home(), print).get()
        usage = Usage(input_tokens=2_000_000, cached_tokens=1_000_000, output_tokens=1_000_000)
        return model.context_tokens, model.price(usage)

    assert found("new/model") == found("new/model") == (50_000, pytest.approx(12.5))
    assert len(asked) == 1
    os.utime(next(home().root.glob("servers-v1/*")), (0, 0))
    assert (found("new/model")[0], len(asked)) == (50_000, 2)
    assert (found("new/model:nitro")[0], found("new/router")) == (50_000, (32_000, None))


@pytest.mark.parametrize("by_message", [False, True], ids=["by token", "by message"])
def test_a_prompt_that_was_cut_in_silence_runs_nothing_and_shrinks(
    play, server, workspace, by_message
):
    limit = 4096
    for number in range(12):
        (workspace / f"{number}.txt").write_text(f"{number} " + "The lamp is lit. " * 100)
    replies = [call("read_file", file=f"{number}.txt") for number in range(12)] + [done()]

    def respond(request):
        sizes = [len(text) // 4 for text in request.texts]
        is_cut = sum(sizes) > limit
        while by_message and sum(sizes) > limit:
            del sizes[1]
        usage = {"prompt_tokens": min(sum(sizes), limit), "completion_tokens": 9}
        return Stream(call("do_nothing") if is_cut else replies.pop(0), usage=usage)

    server.respond = respond
    run = play()
    [adapted] = run.events("adapted")
    assert (run.code, replies, len(run.events("spent"))) == (0, [], 1)
    assert 3_000 < adapted["context_tokens"] <= limit
    assert run.results.count("Nothing was done.") <= 1
    assert "cut the prompt" in run.err


def test_a_count_that_lands_on_a_power_of_two_by_chance_is_no_cut(play):
    replies = [call("do_nothing"), done()]
    usages = [{"prompt_tokens": count, "completion_tokens": 9} for count in (1_990, 2_046)]
    streams = [Stream(reply, usage=usage) for reply, usage in zip(replies, usages, strict=True)]
    run = play(*streams, flags=["--constraint", "A1, " * 800])
    assert (run.code, run.events("adapted")) == (0, [])


@pytest.mark.parametrize(
    ("counts", "cached"),
    [((2_000, 2_000, 2_000), 0), ((1_600, 3_000, 70), 0), ((1_600, 900, 900), 800)],
    ids=["a fixed figure", "only what is new", "the cached part apart"],
)
def test_a_server_that_counts_oddly_is_not_taken_for_one_that_cuts(play, workspace, counts, cached):
    (workspace / "a.txt").write_text("It is so. " * 1_000)
    replies = [call("read_file", file="a.txt"), call("do_nothing"), done()]
    rest = {"completion_tokens": 9, "prompt_tokens_details": {"cached_tokens": cached}}
    pairs = zip(replies, counts, strict=True)
    run = play(*(Stream(reply, usage={"prompt_tokens": count, **rest}) for reply, count in pairs))
    assert (run.code, run.events("adapted")) == (0, [])
