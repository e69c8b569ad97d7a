import os
from pathlib import Path

import pytest

from autoagent.app.doctor import Doctor
from autoagent.app.model_check import try_model
from autoagent.core.environment import Environment
from autoagent.core.home import Home
from autoagent.core.settings import Settings
from tests.protocols import tools
from tests.scripted import Raw, call


@pytest.fixture
def doctor(cli):
    def run(*flags):
        finished = cli("doctor", "--json", *flags)
        finished.checks = {check["name"]: check for check in finished.events("check")}
        return finished

    return run


def test_a_sound_set_up_passes_for_one_short_reply(doctor, server):
    server.script(call("do_nothing"))
    run = doctor("--base-url", server.url)
    assert (run.code, run.result["ok"]) == (0, True)
    assert "test-model answers" in run.checks["model"]["detail"]
    assert [request["max_tokens"] for request in server.requests] == [500]


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@pytest.mark.parametrize(
    ("reply", "status", "said"),
    [
        (tools(("do_nothing", {})), "ok", "gave a command in the tools format"),
        ("Hello!", "note", "Try --format json"),
    ],
)
def test_the_chosen_protocol_and_format_are_tried(server, api, reply, status, said):
    server.script(reply)
    settings = Settings(base_url=server.url, model="m", api=api, format="tools")
    found = try_model(settings, Environment({}), Home(Path("home")))
    assert (found[0], said in found[1], f"--api {api}" in found[1]) == (status, True, True)
    assert server.requests[0]["tools"]


def test_with_no_key_nothing_is_downloaded_made_or_asked(doctor):
    run = doctor()
    assert run.code == 0
    assert "will download" in run.checks["model"]["detail"]
    assert "ddgs. It was not asked" in run.checks["search"]["detail"]
    assert os.listdir() == []
    assert not [p for p in Path(os.environ["AUTOAGENT_HOME"]).rglob("*") if p.is_file()]


def test_each_setting_has_its_source_and_no_key_is_shown(cli, server, monkeypatch):
    Path(".env").write_text("OPENAI_API_KEY=sk-file-12345\nSMART_LLM=old\nBRAVE_API_KEY=tiny\n")
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2")
    server.script(Raw(403, {"error": {"message": "hunter2 is banned"}}))
    run = cli("doctor", "--model", "m", "--base-url", server.url.replace("//", "//me:pw9@"))
    assert run.code == 1
    assert "OPENAI_API_KEY = [secret]  (from your shell; .env holds a different one)" in run.out
    assert "--model = m  (a flag, over SMART_LLM)" in run.out
    assert "BRAVE_API_KEY = [secret]  (from .env)" in run.out
    assert not [key for key in ("hunter2", "sk-file", "tiny", "pw9") if key in run.out + run.err]


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (Raw(401), "Set OPENAI_API_KEY"),
        (Raw(429, {"error": {"code": "insufficient_quota"}}), "no credit"),
        (Raw(404, {"error": {"code": "model_not_found"}}), "Set --model"),
        (Raw(200, "<html>"), "ends in /v1"),
        (Raw(400, {"error": "max_tokens and max_completion_tokens are unknown"}), "refused"),
    ],
)
def test_a_failing_server_gets_its_cure(doctor, server, reply, said):
    server.respond = lambda _: reply
    run = doctor("--base-url", server.url, "--model", "m")
    assert (run.code, run.result["failed"]) == (1, ["model"])
    assert said in run.checks["model"]["detail"]
    assert all(r.get("max_tokens", r.get("max_completion_tokens")) == 500 for r in server.requests)


def test_one_failure_does_not_hide_the_others(doctor, server, monkeypatch):
    Path("file").write_text("")
    Path(".env").write_bytes(b"\0\1\2" * 50)
    monkeypatch.setenv("AUTOAGENT_HOME", "file/home")
    monkeypatch.setenv("AUTOAGENT_SANDBOX", "wishful")
    monkeypatch.setenv("SEARXNG_URL", server.url)  # It answers, but not with results.
    run = doctor("-w", "file", "--model", "lost.gguf")
    assert run.result["failed"] == ["settings", "state", "workspace", "model", "sandbox", "search"]
    assert "SEARXNG_URL" in run.checks["search"]["detail"]


def test_a_git_that_cannot_commit_in_the_sandbox_fails_the_check(cli, tmp_path, monkeypatch):
    (git := tmp_path / "git").write_text('#!/bin/sh\n[ "$1" = --version ] || ! echo no licence\n')
    git.chmod(0o755)
    monkeypatch.setattr("autoagent.sandbox.confinement.Sandbox.git", str(git))
    settings = Settings(workspace=str(tmp_path / "none"), allow_read=(str(git),))
    status, detail = Doctor(settings)._sandbox()
    assert (status, "but git fails there: no licence" in detail) == ("failed", True)
