import subprocess
import sys
from pathlib import Path

import pytest

from tests.scripted import Raw, call, done


def test_the_agents_flags_and_files_reach_the_prompt(play, server, workspace):
    Path("data").mkdir()
    Path("data/sales.csv").write_text("a,b\n")
    flags = ["--name", "Ada", "--role", "a bookkeeper", "--goal", "Second goal.", "-f", "data"]
    run = play(done(), flags=[*flags, "--constraint", "No jargon.", "--resource", "VAT is 20%."])
    for text in (
        "Ada",
        "a bookkeeper",
        "1. Do the job.",
        "2. Second goal.",
        "No jargon.",
        "VAT is 20%.",
    ):
        assert text in server.requests[0].system
    assert "data/sales.csv" in server.requests[0].last
    assert (workspace / "data/sales.csv").exists()
    assert run.result["files"] == []


def test_a_parameter_that_nobody_set_is_not_sent(play, server):
    play(done())
    play(done(), flags=["--temperature", 0, "--reasoning-effort", "low", "--max-reply-tokens", 900])
    unset, chosen = server.requests
    assert set(unset) == {"model", "messages", "stream", "stream_options", "response_format"}
    assert (chosen["temperature"], chosen["reasoning_effort"], chosen["max_tokens"]) == (
        0,
        "low",
        900,
    )


def test_the_only_model_of_a_server_is_found_and_needs_no_key(cli, server):
    server.models = ["the-one"]
    server.script(done())
    assert cli("run", "-c", "--base-url", server.url, "--goal", "Go.").code == 0
    assert server.requests[0]["model"] == "the-one"
    assert Path("workspace").is_dir()


def test_the_list_of_models_is_retried_like_a_first_request(cli, server):
    flags = ["run", "-c", "--base-url", server.url, "--goal", "Go."]
    server.listing_faults = [Raw(503)] * 6
    failed = cli(*flags)
    assert (failed.code, failed.out.count("Retry"), "503" in failed.err) == (1, 5, True)
    server.listing_faults = [Raw(503)] * 5
    server.script(done())
    assert cli(*flags).code == 0


def test_several_models_are_named_for_the_user_to_choose(cli, server):
    server.models = ["alpha", "beta"]
    run = cli("run", "-c", "--base-url", server.url, "--goal", "Go.")
    assert run.code == 2
    assert "alpha, beta" in run.err


def test_flags_beat_the_environment_which_beats_dotenv(cli, server, monkeypatch):
    Path(".env").write_text(f"OPENAI_API_BASE={server.url}\nAUTOAGENT_MODEL=from-file\n")
    server.respond = done()
    cli("run", "-c", "--goal", "Go.")
    monkeypatch.setenv("SMART_LLM", "from-shell")
    cli("run", "-c", "--goal", "Go.")
    cli("run", "-c", "--goal", "Go.", "--model", "from-flag")
    assert [request["model"] for request in server.requests] == [
        "from-file",
        "from-shell",
        "from-flag",
    ]


def test_continuous_runs_stop_at_50_steps_by_default(play, server):
    server.respond = lambda _: call("append_to_file", file="a", text=str(len(server.requests)))
    run = play()
    assert (run.code, run.result["status"], len(server.requests)) == (3, "capped", 50)


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["-l", 0], "--max-steps"),
        (["--max-cost", "nan"], "--max-cost"),
        (["--temperature", 9], "--temperature"),
        (["--base-url", "localhost:11434"], "http(s)"),
        (["--allow-host", "a b:c"], "--allow-host"),
        (["-f", "absent.csv"], "absent.csv"),
        (["-w", "/dev/null/x"], "workspace"),
        (["--deny", "task_complete"], "task_complete"),
        (["--profile", "huge"], "--profile"),
    ],
)
def test_bad_flags_exit_2_and_name_the_cause(play, server, flags, named):
    run = play(flags=flags)
    assert (run.code, run.out, server.requests) == (2, "", [])
    assert named in run.err


def test_no_goal_and_no_terminal_is_a_clear_error(cli, run_flags):
    run = cli("run", *run_flags)
    assert run.code == 2
    assert "--goal" in run.err


def test_a_workspace_may_not_hold_the_agents_state(play, workspace, monkeypatch):
    monkeypatch.setenv("AUTOAGENT_HOME", str(workspace / "state"))
    run = play()
    assert run.code == 2
    assert "AUTOAGENT_HOME" in run.err


def test_commands_says_what_is_offered_and_why_not(cli):
    rows = {row["name"]: row for row in cli("commands", "--json", "--deny", "web").lines}
    assert rows["read_file"]["available"]
    assert rows["google"]["reason"] == "The user denied it."
    assert "write_to_file(file, text, encoding?)" in cli("commands").out
    assert not Path("workspace").exists()


def test_version_and_shell_completion(cli, monkeypatch):
    assert cli("--version").out.startswith("autoagent 0.")
    monkeypatch.setenv("_AUTOAGENT_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", "autoagent run --max-c")
    monkeypatch.setenv("COMP_CWORD", "2")
    assert cli().out.split() == ["--max-cost"]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "autoagent", "run", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "Examples:" in run.stdout
    assert not imported & {"openai", "rich", "httpx", "jinja2", "autoagent.core.records"}
