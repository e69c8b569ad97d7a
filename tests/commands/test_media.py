import sys
from base64 import b64encode
from contextlib import closing

import pytest

from autoagent.commands import media_api
from autoagent.commands.media import MAX_AUDIO_BYTES
from autoagent.commands.media_api import IMAGE, SPEECH, MediaApi
from autoagent.core.environment import Environment
from autoagent.core.settings import Settings
from autoagent.models.endpoint import OPENAI_URL
from autoagent.models.prices import price_of_units
from tests.media_server import HANG_UP, PNG, STALL, MediaServer
from tests.scripted import Raw, call, done


@pytest.fixture
def media(server, monkeypatch):
    with closing(MediaServer(monkeypatch)) as media:
        yield media.in_front_of(server)


def test_pictures_and_speech_are_saved_transcribed_and_paid_for(play, media, workspace):
    run = play(
        call("generate_image", prompt="A red fox!"),
        call("generate_image", prompt="a red fox"),
        call("text_to_speech", text="你好, fox.", file="audio/hello.mp3"),
        call("read_audio_from_file", file="audio/hello.mp3"),
        done(),
    )
    assert run.result["files"] == ["a-red-fox-2.png", "a-red-fox.png", "audio/hello.mp3"]
    assert (workspace / "a-red-fox.png").read_bytes() == PNG
    assert run.results[3] == "你好, fox."
    assert media.requests[2] == {
        "model": "tts-1",
        "input": "你好, fox.",
        "voice": "alloy",
        "response_format": "mp3",
    }
    costs = [event["cost_usd"] for event in run.events("spent")]
    assert costs == pytest.approx([0.031, 0.031, 8 * 15e-6, 0.009])


def test_the_default_voice_reads_in_a_chat_and_is_held_to_the_text(
    play, media, workspace, monkeypatch
):
    def saying(words):
        audio = words and {"data": b64encode(words.encode()).decode(), "transcript": words}
        usage = {"prompt_tokens": 400, "completion_tokens": 1_100}
        usage["completion_tokens_details"] = {"audio_tokens": 1_000}
        return Raw(200, {"choices": [{"message": {"audio": audio}}], "usage": usage})

    monkeypatch.setenv(SPEECH.variable, SPEECH.default_model)
    # Its price is listed only for its maker's address.
    monkeypatch.setattr(
        media_api,
        "price_of_units",
        lambda model, _, **units: price_of_units(model, OPENAI_URL, **units),
    )
    text = "Is the lamp lit at 6 today?"
    said = ["is the lamp lit at 6 today", "Is the lamp lit at six today?", "Yes, it is.", None]
    media.faults = list(map(saying, said))
    run = play(*(call("text_to_speech", text=text, file=f"{n}.mp3") for n in range(4)), done())
    assert {p.name: p.read_text() for p in workspace.iterdir()} == {
        "0.mp3": said[0],
        "1.mp3": said[1],
    }
    assert run.results[0] == "Saved 0.mp3 (26 bytes)."
    told = [said[1], said[2], "no audio"]
    assert all(words in result for words, result in zip(told, run.results[1:4], strict=True))
    sent = media.requests[0]
    assert (sent["audio"], sent["messages"][1]["content"]) == (
        {"voice": "alloy", "format": "mp3"},
        text,
    )
    assert [event["cost_usd"] for event in run.events("spent")] == pytest.approx([0.066] * 4)


def test_what_the_openai_package_peeks_at_is_whole_before_it_is_used(play, media, monkeypatch):
    import openai

    seen, client = [], openai.OpenAI
    monkeypatch.delitem(sys.modules, "httpx", raising=False)
    monkeypatch.setattr(
        openai,
        "OpenAI",
        lambda **given: seen.append(sys.modules["httpx"].Client) or client(**given),
    )
    assert play(call("generate_image", prompt="fox"), done()).result["files"] == ["fox.png"]
    assert len(seen) == 1


def test_a_model_with_no_list_price_is_not_counted_as_free(play, media, monkeypatch):
    monkeypatch.setenv("AUTOAGENT_IMAGE_MODEL", "my-diffusion")
    run = play(call("generate_image", prompt="fox"), done())
    assert [(e["model"], e["cost_usd"]) for e in run.events("spent")] == [("my-diffusion", None)]


def test_bad_arguments_are_refused_before_anything_is_paid(play, media, workspace):
    with (workspace / "long.mp3").open("wb") as file:
        file.truncate(MAX_AUDIO_BYTES + 1)
    refusals = {
        call("generate_image", prompt=" "): "empty",
        call("generate_image", prompt="fox", file="../fox.png"): "outside the workspace",
        call("text_to_speech", text="hi", file="hi.txt"): "must end in one of .mp3",
        call("text_to_speech", text="x" * 5000, file="hi.mp3"): "limit is 4,096",
        call("read_audio_from_file", file="long.mp3"): "25,000,000",
    }
    results = play(*refusals, done()).results
    for reason, result in zip(refusals.values(), results[:5], strict=True):
        assert reason in result
    assert media.requests == []


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (Raw(400, {"error": {"message": "Rejected by the safety system."}}), "safety system"),
        (Raw(404, {"error": {"message": "No such model."}}), "AUTOAGENT_IMAGE_MODEL"),
        (Raw(401, {"error": {"message": "Bad key."}}), "OPENAI_API_KEY (from your shell)"),
        (Raw(500, "<h1>Oops</h1>"), "answered 500"),
        (Raw(200, "<h1>Sign in</h1>"), "no picture"),
        (Raw(200, {"data": [{"url": "/picture.png"}]}), "b64_json"),
        (HANG_UP, "Cannot reach"),
    ],
)
def test_a_failed_request_is_explained_not_retried_and_spares_the_old_file(
    play, media, workspace, fault, reason
):
    (workspace / "fox.png").write_bytes(b"old")
    media.faults = [fault]
    run = play(call("generate_image", prompt="fox", file="fox.png"), done())
    assert reason in run.results[0]
    assert len(media.requests) == 1
    assert [path.read_bytes() for path in workspace.iterdir()] == [b"old"]


def test_a_web_page_is_neither_audio_nor_a_transcript(play, media, workspace):
    (workspace / "old.mp3").write_bytes(b"ID3")
    media.faults = [Raw(200, "<h1>Sign in</h1>")] * 2
    speak = call("text_to_speech", text="hi", file="hi.mp3")
    run = play(speak, call("read_audio_from_file", file="old.mp3"), done())
    assert "no audio" in run.results[0]
    assert "no transcript" in run.results[1]
    assert run.result["files"] == []


def test_a_silent_server_times_out_at_an_unknown_cost(play, media, monkeypatch):
    monkeypatch.setattr(media_api, "TIMEOUT_SECONDS", 0.1)
    media.faults = [STALL]
    run = play(call("generate_image", prompt="fox"), done())
    assert "did not answer" in run.results[0]
    assert [event["cost_usd"] for event in run.events("spent")] == [None]


def test_the_time_cap_does_not_wait_for_a_request(play, media):
    media.faults = [STALL]
    run = play(call("generate_image", prompt="fox"), done(), flags=["--max-minutes", "0.01"])
    assert (run.result["status"], run.result["files"]) == ("capped", [])
    assert not any("Cannot reach" in result for result in run.results)


@pytest.mark.parametrize(
    ("variables", "is_offered"),
    [
        ({}, False),
        ({"OPENAI_API_KEY": "k"}, True),
        ({"OPENAI_API_KEY": "your-openai-api-key"}, False),
        ({"OPENAI_API_KEY": "k", "OPENAI_BASE_URL": "https://api.openai.com/v1/"}, True),
        ({"OPENAI_API_KEY": "k", "OPENAI_API_BASE": "https://api.openai.com.example/v1"}, False),
        ({"OPENAI_API_KEY": "k", "OPENAI_API_BASE": "http://x", IMAGE.variable: "sd"}, True),
    ],
)
def test_a_medium_is_offered_only_where_it_can_work(variables, is_offered):
    assert (MediaApi(Settings(), Environment(variables)).why_not(IMAGE) is None) == is_offered
