"""A program written against a release keeps working. Lines in `pinned/` are only ever added."""

import os
from ast import literal_eval
from dataclasses import fields
from pathlib import Path

import pytest

from autoagent import Agent, AutoagentError, Result
from autoagent.batch.messages import JobOutcome
from autoagent.config.variables import NAMES
from tests.release import facts
from tests.scripted import Raw, call, done

PINNED = Path(__file__).parent / "pinned"


def pinned(name):
    return set((PINNED / f"{name}.txt").read_text().splitlines())


def assert_still_holds(name, found):
    found = set(found)
    if os.environ.get("PIN_RELEASE"):
        (PINNED / f"{name}.txt").write_text("\n".join(sorted(pinned(name) | found)) + "\n")
    assert pinned(name)
    assert sorted(pinned(name) - found) == []


def test_public_names_keep_their_arguments():
    assert_still_holds("api", facts.public_api())


def test_subcommands_keep_their_flags():
    found = set(facts.flags())
    needs = dict(line.split(" needs ") for line in found if " needs " in line)
    for line in (line for line in pinned("flags") if " needs " in line):
        # An argument may become optional: calls that give it still work.
        name, released = line.split(" needs ")
        if set(literal_eval(needs[name])) <= set(literal_eval(released)):
            found.add(line)
    assert_still_holds("flags", found)


def test_json_lines_keep_their_fields(cli, server, workspace):
    assert_still_holds("json", facts.json_fields(cli, server, workspace))


def test_variables_stay_documented():
    assert_still_holds("variables", facts.documented_variables())


def test_variables_are_still_read_from_dotenv(cli, monkeypatch):
    for_the_shell = {
        *("ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "NO_COLOR"),
        *("HF_ENDPOINT", "HF_HUB_OFFLINE", "HF_TOKEN", "TIKTOKEN_CACHE_DIR", "DATA_GYM_CACHE_DIR"),
        *("OPENAI_CUSTOM_HEADERS", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "XDG_CONFIG_HOME"),
        *("PLAYWRIGHT_BROWSERS_PATH", "AUTOAGENT_SETTINGS", "AUTOAGENT_COMMAND"),
    }
    assert pinned("variables") - NAMES == for_the_shell
    monkeypatch.setattr("autoagent.app.doctor.Doctor.findings", lambda _: [])
    monkeypatch.delenv("AUTOAGENT_RETRY_SECONDS")
    for name in pinned("variables") - for_the_shell - {"AUTOAGENT_HOME"}:  # Every test sets that.
        is_address = name.endswith(("_URL", "_BASE", "_ENDPOINT", "_MEMORY"))
        Path(".env").write_text(f"{name}={'http://localhost:1' if is_address else 1}\n")
        if name == "AUTOAGENT_NOTIFY":  # The changelog's upgrade step.
            assert cli("trust").code == 0
        settings = cli("doctor", "--json").events("setting")
        assert (name, "from .env") in [(line["name"], line["source"]) for line in settings]


def test_library_options_reach_the_run(server, workspace, tmp_path):
    (tmp_path / "in.txt").write_text("Input.")
    (tmp_path / "team.yaml").write_text(facts.TEAM)
    (tmp_path / "own.py").write_text(
        "from autoagent import command\n@command(effect='read')\ndef own(): pass\n"
    )
    options = {
        "name": "Ida",
        "role": "Keeper",
        "constraints": ["Be brief."],
        "resources": ["A map."],
        "workspace": str(workspace),
        "files": [str(tmp_path / "in.txt")],
        "model": "one",
        "fast_model": "two",
        "base_url": server.url,
        "profile": "standard",
        "format": "react",
        "temperature": 0.5,
        "reasoning_effort": "low",
        "max_reply_tokens": 900,
        "context_tokens": 20_000,
        "continuous": True,
        "max_steps": 9,
        "max_cost": 1.5,
        "max_tokens": 99_000,
        "max_minutes": 2.5,
        "check": "true",
        "allow": ["web"],
        "deny": ["publish"],
        "allow_hosts": ["localhost:1"],
        "allow_read": [str(tmp_path)],
        "allow_network": True,
        "no_sandbox": True,
        "plugins": [str(tmp_path / "own.py")],
    }
    events = []
    server.script(done())
    agent = Agent("Work.", on_event=events.append, team=tmp_path / "team.yaml", **options)
    assert agent.run().status == "completed"
    started = next(event for event in events if event.type == "run_started")
    stored = started.model_dump(mode="json")["settings"]
    assert {name: stored[name] for name in options} == options
    assert stored["team"]
    assert started.settings.model_dump()["max_steps"] == started.settings.max_steps == 9
    with pytest.raises(AutoagentError, match=r"absent\.json"):
        Agent("Work.", mcp=["absent.json"], **options).run()


@pytest.mark.parametrize(
    ("replies", "flags", "status", "code"),
    [
        ([done()], ["-c"], "completed", 0),
        ([Raw(401)], ["-c"], "failed", 1),
        ([call("do_nothing")], ["-c", "-l", "1"], "capped", 3),
        (["No command."] * 4, ["-c"], "stuck", 4),
        ([call("give_up", reason="No.")], ["-c"], "gave_up", 4),
        ([call("do_nothing")], ["--ask"], "stopped", 130),
    ],
)
def test_each_status_keeps_its_exit_code(cli, server, run_flags, replies, flags, status, code):
    server.script(*replies)
    finished = cli("run", "--json", "--goal", "Work.", *run_flags, *flags)
    assert (finished.result["status"], finished.code) == (status, code)


def test_a_line_of_a_batch_has_every_field_of_a_result():
    line = JobOutcome(status="failed", reason="Its worker died.").as_line()
    assert {field.name for field in fields(Result)} <= line.keys()
    assert (line["run"], line["all_changes_known"]) == (None, False)


def test_other_exit_codes_stay(cli, server, run_flags):
    Path("goals.txt").write_text("Work.\n")
    assert cli("run", "--no-such-flag").code == 2
    assert cli("run", "--goal", "Work.", "-l", "0").code == 2
    assert cli("show", "no-such-run").code == 2
    assert cli("doctor", *run_flags).code == 1
    assert cli("batch", "goals.txt", "--out", "out", *run_flags[2:]).code == 1
